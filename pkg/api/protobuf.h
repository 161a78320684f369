#pragma once

#include <cstdint>
#include <string_view>

// The protobuf wire format, and Kubernetes' envelope around it.
namespace skiff::api::protobuf {

inline constexpr std::string_view kMagic{"k8s\0", 4};

enum class WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Field {
  std::uint64_t number = 0;
  WireType type = WireType::kVarint;
  std::uint64_t value = 0;  // A varint, or else the length of what follows the head.
  std::string_view bytes;
};

// A field's head is at most two varints.
inline constexpr size_t kMaxHeadBytes = 20;

inline bool TakeLongVarint(std::string_view& rest, std::uint64_t& value) {
  value = 0;
  for (size_t i = 0; i < rest.size() && i < kMaxHeadBytes / 2; ++i) {
    const auto byte = static_cast<std::uint8_t>(rest[i]);
    value |= std::uint64_t{byte & 0x7FU} << (7 * i);
    if (byte < 0x80) {
      rest.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

[[gnu::always_inline]] inline bool TakeVarint(std::string_view& rest, std::uint64_t& value) {
  if (rest.empty() || static_cast<std::uint8_t>(rest[0]) >= 0x80)
    return TakeLongVarint(rest, value);
  value = static_cast<std::uint8_t>(rest[0]);
  rest.remove_prefix(1);
  return true;
}

// Reads all of a field but its bytes. False where `rest` is cut short or malformed.
[[gnu::always_inline]] inline bool TakeHead(std::string_view& rest, Field& field) {
  std::uint64_t tag = 0;
  if (!TakeVarint(rest, tag)) return false;
  field.number = tag >> 3U;
  field.type = static_cast<WireType>(tag & 7U);
  if (field.number == 0) return false;
  if (field.type == WireType::kVarint || field.type == WireType::kBytes) {
    return TakeVarint(rest, field.value);
  }
  field.value = field.type == WireType::kFixed64 ? 8 : 4;
  return field.type == WireType::kFixed64 || field.type == WireType::kFixed32;
}

[[gnu::always_inline]] inline bool TakeField(std::string_view& rest, Field& field) {
  if (!TakeHead(rest, field)) return false;
  const size_t length = field.type == WireType::kVarint ? 0 : field.value;
  if (length > rest.size()) return false;
  field.bytes = rest.substr(0, length);
  rest.remove_prefix(length);
  return true;
}

}  // namespace skiff::api::protobuf
