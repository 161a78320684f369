#pragma once

#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>

#include "pkg/base/random.h"
#include "pkg/client/config.h"

namespace skiff::client {

class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }

  // Returns the file's path.
  std::string Write(const std::string& name, std::string_view text) const {
    const std::filesystem::path file = path_ + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << text;
    return file;
  }

 private:
  std::string path_ = testing::TempDir() + NewUuid();
};

// Or else the error.
inline std::string TokenOf(CredentialSource& source) {
  const auto credential = source.Get({});
  return credential ? (*credential)->token : credential.error().message();
}

// Self-signed.
inline Credential NewClientCertificate() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());

  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  const auto written = [&] {
    std::string text(BIO_ctrl_pending(pem.get()), '\0');
    BIO_read(pem.get(), text.data(), static_cast<int>(text.size()));
    return text;
  };
  Credential credential;
  PEM_write_bio_X509(pem.get(), certificate.get());
  credential.certificate_pem = written();
  PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  credential.key_pem = written();
  return credential;
}

}  // namespace skiff::client
