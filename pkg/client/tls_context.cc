#include "pkg/client/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "pkg/client/pem.h"

namespace skiff::client {
namespace {

Status Trust(SSL_CTX* context, const std::string& ca_pem) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (ca_pem.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return {};
  }
  const Result<Chain> roots = ParseCertificates(ca_pem);
  if (!roots) return roots.error().In("the certificate authority");
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  // Whatever the kubeconfig names is trusted, an intermediate too.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const Certificate& root : *roots) X509_STORE_add_cert(store, root.get());
  return {};
}

Status Identify(SSL_CTX* context, const Credential& credential) {
  const Result<Chain> chain = ParseCertificates(credential.certificate_pem);
  if (!chain) return chain.error().In("the client certificate");
  const Result<std::shared_ptr<EVP_PKEY>> key = ParsePrivateKey(credential.key_pem);
  if (!key) return key.error().In("the client key");
  if (SSL_CTX_use_cert_and_key(context, chain->front().get(), key->get(), nullptr, 1) != 1) {
    return OpenSslError("cannot use the client certificate with that key");
  }
  for (size_t i = 1; i < chain->size(); ++i) SSL_CTX_add1_chain_cert(context, (*chain)[i].get());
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
