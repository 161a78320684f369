#pragma once

#include <memory>

#include "pkg/client/config.h"
#include "pkg/client/transport.h"

namespace skiff::client {

// HTTP/2 where the server offers it and DISABLE_HTTP2 is not set, and otherwise HTTP/1.1.
// Transports that reach one server with the same client certificate, or with none, share their
// connections. Fails on an unreadable CA, and does not touch the network.
Result<std::shared_ptr<Transport>> MakeHttpTransport(Config config);

// Whether TLS can use the certificate and key of `credential`, if it has any.
Status CheckClientCertificate(const Credential& credential);

}  // namespace skiff::client
