#pragma once

#include <memory>

#include "pkg/client/config.h"
#include "pkg/client/transport.h"

namespace skiff::client {

// HTTP/1.1, with a pool of its own of kept-alive connections. Fails on an unreadable CA, and does
// not touch the network.
Result<std::shared_ptr<Transport>> MakeHttpTransport(Config config);

// Whether TLS can use the certificate and key of `credential`, if it has any.
Status CheckClientCertificate(const Credential& credential);

}  // namespace skiff::client
