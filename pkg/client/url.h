#pragma once

#include <optional>
#include <string_view>

#include "pkg/client/config.h"
#include "pkg/client/kubeconfig.h"

// No error here quotes a URL, which may hold a password.
namespace skiff::client {

// Without a scheme, `http` is meant.
Result<Url> ParseServerUrl(std::string_view text);
Result<Url> ParseProxyUrl(std::string_view text);

// The proxy for `server` by HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Loopback never has one.
Result<std::optional<Url>> ProxyFromEnvironment(const Url& server, const Environment& environment);

}  // namespace skiff::client
