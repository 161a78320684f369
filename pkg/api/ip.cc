#include "pkg/api/ip.h"

#include <arpa/inet.h>

#include <array>
#include <cstdint>

#include "pkg/base/strings.h"

namespace skiff::api {

std::optional<std::string> CanonicalIp(std::string_view text) {
  std::vector<int> octets;
  if (text.contains(':')) {
    in6_addr address{};
    if (text.contains('\0') || inet_pton(AF_INET6, std::string(text).c_str(), &address) != 1) {
      return std::nullopt;
    }
    if (!IN6_IS_ADDR_V4MAPPED(&address)) {
      std::array<char, INET6_ADDRSTRLEN> buffer{};
      return inet_ntop(AF_INET6, &address, buffer.data(), buffer.size());
    }
    octets.assign(&address.s6_addr[12], &address.s6_addr[16]);
  } else {
    for (const std::string_view part : Split(text, '.')) {
      const auto octet = ParseNumber<std::uint8_t>(part);
      if (!octet) return std::nullopt;
      octets.push_back(*octet);
    }
  }
  if (octets.size() != 4) return std::nullopt;
  return Join(octets, ".");
}

}  // namespace skiff::api
