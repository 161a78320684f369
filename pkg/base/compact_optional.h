#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <optional>

namespace skiff {

// An optional 64-bit number or Time in half the room of a std::optional. The least value stands for
// none, and so is kept as the next one.
template <class T>
class CompactOptional {
 public:
  CompactOptional() = default;
  CompactOptional(T value) : bits_(std::bit_cast<std::int64_t>(value)) {
    if (bits_ == kNone) ++bits_;
  }
  CompactOptional(const std::optional<T>& value)
      : CompactOptional(value ? CompactOptional(*value) : CompactOptional()) {}

  explicit operator bool() const { return bits_ != kNone; }
  T operator*() const { return std::bit_cast<T>(bits_); }
  T value_or(T other) const { return *this ? **this : other; }
  std::optional<T> ToOptional() const { return *this ? std::optional(**this) : std::nullopt; }
  void reset() { bits_ = kNone; }

  bool operator==(const CompactOptional&) const = default;
  bool operator==(T value) const { return *this && **this == value; }

 private:
  static constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::min();

  std::int64_t bits_ = kNone;
};

}  // namespace skiff
