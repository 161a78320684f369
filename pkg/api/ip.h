#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace skiff::api {

// The canonical text of an address, or nothing where it is none. Like Kubernetes, it reads leading
// zeros in IPv4 as decimal, and an IPv4-mapped IPv6 address as IPv4.
std::optional<std::string> CanonicalIp(std::string_view text);

// "IPv4" or "IPv6". REQUIRES: `ip` is canonical.
inline std::string_view FamilyOf(std::string_view ip) { return ip.contains(':') ? "IPv6" : "IPv4"; }

}  // namespace skiff::api
