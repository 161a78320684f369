#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace skiff::api {

// A range of addresses, which are numbers here. One address is the smallest range.
struct Cidr {
  using Address = unsigned __int128;

  // "10.8.0.0/16". It reads addresses as CanonicalIp does, and clears the host bits.
  static std::optional<Cidr> Parse(std::string_view text);
  // "10.8.0.1"
  static std::optional<Cidr> OfAddress(std::string_view text);

  int address_bits() const { return ipv6 ? 128 : 32; }
  std::string_view family() const { return ipv6 ? "IPv6" : "IPv4"; }
  Address last() const;
  bool Contains(const Cidr& other) const {
    return ipv6 == other.ipv6 && first <= other.first && other.last() <= last();
  }
  // Canonical.
  std::string ToString() const;
  bool operator==(const Cidr&) const = default;

  Address first = 0;
  int prefix = 0;
  bool ipv6 = false;
};

}  // namespace skiff::api
