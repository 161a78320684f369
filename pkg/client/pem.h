#pragma once

#include <openssl/types.h>

#include <memory>
#include <string_view>
#include <vector>

#include "pkg/base/status.h"

namespace skiff::client {

using Certificate = std::shared_ptr<X509>;
using Chain = std::vector<Certificate>;  // Leaf first.

// At least one, and none damaged. Other PEM blocks, and text between blocks, are skipped.
Result<Chain> ParseCertificates(std::string_view pem);
Result<std::shared_ptr<EVP_PKEY>> ParsePrivateKey(std::string_view pem);

// `what` failed, for the reason that OpenSSL has noted on this thread.
Status OpenSslError(std::string_view what);

}  // namespace skiff::client
