#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pkg/base/shared_list.h"
#include "pkg/base/symbol.h"

namespace skiff::api {

// An amount such as "3900m" or "16Gi", for `Derived`.
struct Quantity {
  std::string_view text;
};

// The value of a quantity, exact to a thousandth. Everything saturates, at 10^33.
class Amount {
 public:
  using Milli = __int128;
  enum class Notation : std::uint8_t { kDecimal, kBinary, kExponent };  // 3k, 3Ki, 3e3

  Amount() = default;
  // A binary one is capped at 2^63 - 1, as the server caps it.
  explicit Amount(Milli milli, Notation notation = Notation::kDecimal);
  static Amount Count(std::int64_t count) { return Amount(Milli{count} * 1000); }
  // Rounds away from zero. Nothing where `text` is no quantity.
  static std::optional<Amount> Parse(std::string_view text);

  Milli milli() const { return (Milli{high_} << 64U) | low_; }
  Notation notation() const { return notation_; }
  // A whole number, with the largest suffix that keeps it whole.
  std::string ToString() const;

  // A sum has the notation of its first addend that is not zero.
  Amount operator+(const Amount& other) const;
  Amount operator-(const Amount& other) const;
  Amount& operator+=(const Amount& other) { return *this = *this + other; }

  // By value alone.
  bool operator==(const Amount& other) const { return milli() == other.milli(); }
  std::strong_ordering operator<=>(const Amount& other) const { return milli() <=> other.milli(); }
  size_t Hash() const { return low_; }

 private:
  // In halves, since interned values are not aligned for a Milli.
  std::int64_t high_ = 0;
  std::uint64_t low_ = 0;
  Notation notation_ = Notation::kDecimal;
};

struct NamedAmount {
  Symbol name;  // "cpu"
  Amount amount;

  size_t Hash() const { return HashOf(name, amount); }
  bool operator==(const NamedAmount&) const = default;
};

// Sorted by name.
using Amounts = SharedList<NamedAmount>;

std::optional<Amount> FindAmount(const Amounts& amounts, std::string_view name);

// The thousandths of Amount::Parse, saturating at 64 bits.
std::optional<std::int64_t> ParseMilli(std::string_view text);

// One spelling for each amount, without any rounding: "1Ki" and "1.024k" both give "1024e0".
std::optional<std::string> ExactAmount(std::string_view text);

}  // namespace skiff::api
