#include "pkg/client/client_tls.h"

#include <openssl/ssl.h>

#include "pkg/client/trust.h"

namespace skiff::client {

Result<ClientTls> ClientTls::Load(const Config& config, const Credential& credential) {
  ClientTls tls;
  tls.roots_.reset(NewTrustStore(), X509_STORE_free);
  if (!config.skip_tls_verify && config.ca_pem.empty()) {
    X509_STORE_set_default_paths(tls.roots_.get());
  } else if (!config.skip_tls_verify) {
    const Result<Chain> roots = ParseCertificates(config.ca_pem);
    if (!roots) return roots.error().In("the certificate authority");
    for (const Certificate& root : *roots) X509_STORE_add_cert(tls.roots_.get(), root.get());
  }
  if (credential.certificate_pem.empty() && credential.key_pem.empty()) return tls;

  const Result<Chain> chain = ParseCertificates(credential.certificate_pem);
  if (!chain) return chain.error().In("the client certificate");
  const Result<std::shared_ptr<EVP_PKEY>> key = ParsePrivateKey(credential.key_pem);
  if (!key) return key.error().In("the client key");
  tls.chain_ = *chain;
  tls.key_ = *key;
  const std::shared_ptr<SSL_CTX> trial(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const Status fits = trial ? tls.ApplyTo(trial.get()) : OpenSslError("cannot set up TLS");
  if (!fits.ok()) return fits;
  return tls;
}

Status ClientTls::ApplyTo(SSL_CTX* context) const {
  SSL_CTX_set_security_level(context, 1);  // As Go: RSA keys from 1024 bits.
  SSL_CTX_set1_cert_store(context, roots_.get());
  SSL_CTX_set_cert_verify_callback(
      context, [](X509_STORE_CTX* check, void* /*data*/) { return VerifyChain(check) ? 1 : 0; },
      nullptr);
  if (chain_.empty()) return {};
  if (SSL_CTX_use_cert_and_key(context, chain_.front().get(), key_.get(), nullptr, 1) != 1) {
    return OpenSslError("cannot use the client certificate with that key");
  }
  for (size_t i = 1; i < chain_.size(); ++i) SSL_CTX_add1_chain_cert(context, chain_[i].get());
  return {};
}

}  // namespace skiff::client
