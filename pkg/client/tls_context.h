#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "pkg/client/config.h"

namespace skiff::client {

// The trusted roots and the client certificate, for any number of connections.
//
// skiff no longer uses this: it stays for the programs that do.
using TlsContext = std::shared_ptr<SSL_CTX>;

Result<TlsContext> MakeTlsContext(const Config& config, const Credential& credential);

// OpenSSL's latest error on this thread, which it then forgets.
std::string TakeTlsError();

}  // namespace skiff::client
