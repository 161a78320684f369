#include "pkg/client/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "pkg/base/strings.h"

namespace skiff::client {
namespace {

std::unique_ptr<BIO, decltype(&BIO_free)> Reading(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return {BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())),
          BIO_free};
}

// Without it, OpenSSL would ask at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

Result<Chain> ParseCertificates(std::string_view pem) {
  ERR_clear_error();
  const auto bio = Reading(pem);
  Chain chain;
  while (X509* certificate = PEM_read_bio_X509(bio.get(), nullptr, NoPassword, nullptr)) {
    chain.emplace_back(certificate, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return OpenSslError("a certificate is damaged");
  }
  ERR_clear_error();
  if (chain.empty()) return Invalid("found no certificate in PEM format");
  return chain;
}

Result<std::shared_ptr<EVP_PKEY>> ParsePrivateKey(std::string_view pem) {
  EVP_PKEY* key = PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassword, nullptr);
  ERR_clear_error();
  if (key == nullptr) return Invalid("found no unencrypted private key in PEM format");
  return std::shared_ptr<EVP_PKEY>(key, EVP_PKEY_free);
}

Status OpenSslError(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return Invalid(StrCat(what, ": ", reason == nullptr ? "no reason given" : reason));
}

}  // namespace skiff::client
