#include "pkg/client/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "pkg/client/client_tls.h"

namespace skiff::client {

Result<TlsContext> MakeTlsContext(const Config& config, const Credential& credential) {
  TlsContext context(SSL_CTX_new(TLS_client_method()), &SSL_CTX_free);
  if (!context) return Failed(TakeTlsError());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);  // Most connections are idle watches.
  SSL_CTX_set_read_ahead(context.get(), 1);                   // One system call a record, not two.
  if (!config.skip_tls_verify) SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const Result<ClientTls> tls = ClientTls::Load(config, credential);
  const Status status = tls ? tls->ApplyTo(context.get()) : tls.error();
  if (!status.ok()) return status;
  return context;
}

std::string TakeTlsError() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "the connection was closed" : reason;
}

}  // namespace skiff::client
