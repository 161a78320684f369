#include "pkg/api/networking/cidr.h"

#include <arpa/inet.h>

#include <array>
#include <cstdint>

#include "pkg/api/ip.h"
#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

using Bytes = std::array<std::uint8_t, 16>;

Cidr::Address HostMask(const Cidr& cidr) {
  const int bits = cidr.address_bits() - cidr.prefix;
  return bits == 0 ? 0 : ~Cidr::Address{0} >> (128 - bits);
}

size_t ByteCount(const Cidr& cidr) { return static_cast<size_t>(cidr.address_bits() / 8); }

}  // namespace

std::optional<Cidr> Cidr::OfAddress(std::string_view text) {
  const std::optional<std::string> ip = CanonicalIp(text);
  if (!ip) return std::nullopt;
  Cidr cidr{.ipv6 = ip->contains(':')};
  cidr.prefix = cidr.address_bits();
  Bytes bytes{};
  inet_pton(cidr.ipv6 ? AF_INET6 : AF_INET, ip->c_str(), bytes.data());
  for (size_t i = 0; i < ByteCount(cidr); ++i) cidr.first = cidr.first << 8U | bytes[i];
  return cidr;
}

std::optional<Cidr> Cidr::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '/');
  if (parts.size() != 2) return std::nullopt;
  std::optional<Cidr> cidr = OfAddress(parts[0]);
  const std::optional<std::uint8_t> length = ParseNumber<std::uint8_t>(parts[1]);
  if (!cidr || !length) return std::nullopt;
  const bool mapped = !cidr->ipv6 && text.contains(':');
  cidr->prefix = *length - (mapped ? 96 : 0);
  if (cidr->prefix < 0 || cidr->prefix > cidr->address_bits()) return std::nullopt;
  cidr->first &= ~HostMask(*cidr);
  return cidr;
}

Cidr::Address Cidr::last() const { return first | HostMask(*this); }

std::string Cidr::ToString() const {
  Bytes bytes{};
  Address rest = first;
  for (size_t i = ByteCount(*this); i-- > 0; rest >>= 8U)
    bytes[i] = static_cast<std::uint8_t>(rest);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(ipv6 ? AF_INET6 : AF_INET, bytes.data(), text.data(), text.size());
  return StrCat(text.data(), '/', prefix);
}

}  // namespace skiff::api
