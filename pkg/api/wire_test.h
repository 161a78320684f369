#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pkg/api/protobuf.h"

// Writes protobuf by hand.
namespace skiff::api::wire {

inline std::string Varint(std::uint64_t value) {
  std::string out;
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  return out + static_cast<char>(value);
}

inline std::string Int(unsigned number, std::int64_t value) {
  return Varint(number << 3U) + Varint(static_cast<std::uint64_t>(value));
}

inline std::string Bytes(unsigned number, const std::string& bytes) {
  return Varint((number << 3U) | 2U) + Varint(bytes.size()) + bytes;
}

inline std::string Body(const std::string& kind, const std::string& message) {
  return std::string(protobuf::kMagic) + Bytes(1, Bytes(1, "v1") + Bytes(2, kind)) +
         Bytes(2, message) + Bytes(3, "") + Bytes(4, "");
}

inline std::string Frame(const std::string& type, const std::string& body) {
  const std::string event = Bytes(1, type) + Bytes(2, Bytes(1, body));
  return std::string{0, 0, static_cast<char>(event.size() >> 8U), static_cast<char>(event.size())} +
         event;
}

}  // namespace skiff::api::wire
