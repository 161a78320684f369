#include "pkg/client/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <vector>

#include "pkg/base/strings.h"

namespace skiff::client {
namespace {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

std::unique_ptr<BIO, decltype(&BIO_free)> Reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), &BIO_free};
}

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const auto input = Reading(pem);
  std::vector<Certificate> certificates;
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(certificate, &X509_free);
  }
  ERR_clear_error();  // The end of the text counts as one.
  return certificates;
}

Status Trust(SSL_CTX* context, const std::string& ca_pem) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (ca_pem.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return {};
  }
  const std::vector<Certificate> roots = ReadCertificates(ca_pem);
  if (roots.empty()) return Invalid("the certificate authority holds no PEM certificate");
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  // Whatever the kubeconfig names is trusted, an intermediate too.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const Certificate& root : roots) X509_STORE_add_cert(store, root.get());
  return {};
}

Status Identify(SSL_CTX* context, const Credential& credential) {
  const std::vector<Certificate> chain = ReadCertificates(credential.certificate_pem);
  if (chain.empty()) return Invalid("the client certificate is not in PEM form");
  const auto no_password = [](char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) {
    return -1;
  };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(Reading(credential.key_pem).get(), nullptr, no_password, nullptr),
      &EVP_PKEY_free);
  if (!key) return Invalid(StrCat("the client key is no unencrypted PEM key: ", TakeTlsError()));
  if (SSL_CTX_use_cert_and_key(context, chain.front().get(), key.get(), nullptr, 1) != 1) {
    return Invalid(StrCat("cannot use the client certificate with that key: ", TakeTlsError()));
  }
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  return {};
}

}  // namespace

Result<TlsContext> MakeTlsContext(const Config& config, const Credential& credential) {
  TlsContext context(SSL_CTX_new(TLS_client_method()), &SSL_CTX_free);
  if (!context) return Failed(TakeTlsError());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);  // Most connections are idle watches.
  SSL_CTX_set_read_ahead(context.get(), 1);                   // One system call a record, not two.
  Status status = config.skip_tls_verify ? Status() : Trust(context.get(), config.ca_pem);
  if (status.ok() && !(credential.certificate_pem.empty() && credential.key_pem.empty())) {
    status = Identify(context.get(), credential);
  }
  if (!status.ok()) return status;
  return context;
}

std::string TakeTlsError() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "the connection was closed" : reason;
}

}  // namespace skiff::client
