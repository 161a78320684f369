#pragma once

#include <openssl/types.h>

#include <memory>

#include "pkg/client/config.h"
#include "pkg/client/pem.h"

namespace skiff::client {

// Whom a connection trusts, and the certificate that it shows. Parsed once, for any number of them.
class ClientTls {
 public:
  static Result<ClientTls> Load(const Config& config, const Credential& credential);

  // Whether the server is checked at all, and for which name, is the caller's to set.
  Status ApplyTo(SSL_CTX* context) const;

 private:
  std::shared_ptr<X509_STORE> roots_;
  Chain chain_;
  std::shared_ptr<EVP_PKEY> key_;
};

}  // namespace skiff::client
