#include "pkg/api/quantity.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <string>

#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

struct Suffix {
  std::string_view text;
  int tens = 0;
  int twos = 0;
};

constexpr std::array<Suffix, 16> kSuffixes{{{"n", -9},
                                            {"u", -6},
                                            {"m", -3},
                                            {"", 0},
                                            {"k", 3},
                                            {"M", 6},
                                            {"G", 9},
                                            {"T", 12},
                                            {"P", 15},
                                            {"E", 18},
                                            {"Ki", 0, 10},
                                            {"Mi", 0, 20},
                                            {"Gi", 0, 30},
                                            {"Ti", 0, 40},
                                            {"Pi", 0, 50},
                                            {"Ei", 0, 60}}};

// ParseNumber takes only a minus sign.
std::string_view WithoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

std::optional<Suffix> ParseSuffix(std::string_view text) {
  const auto* known = std::ranges::find(kSuffixes, text, &Suffix::text);
  if (known != kSuffixes.end()) return *known;
  if (!text.starts_with('e') && !text.starts_with('E')) return std::nullopt;
  const auto exponent = ParseNumber<std::int8_t>(WithoutPlus(text.substr(1)));
  return exponent ? std::optional(Suffix{.tens = *exponent}) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> ParseMilli(std::string_view text) {
  text = WithoutPlus(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("-0123456789."));
  const auto suffix = ParseSuffix(text.substr(digits.size()));
  if (!suffix) return std::nullopt;
  // Scaled as text, so that 0.1 gives exactly 100.
  const auto amount = ParseNumber<long double>(StrCat(digits, 'e', suffix->tens + 3));
  if (!amount) return std::nullopt;
  constexpr auto kMost = static_cast<long double>(INT64_MAX);
  return static_cast<std::int64_t>(
      std::clamp(std::ceil(std::ldexp(*amount, suffix->twos)), -kMost, kMost));
}

std::optional<std::string> ExactAmount(std::string_view text) {
  text = WithoutPlus(text);
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  std::string digits(text.substr(0, text.find_first_not_of("0123456789.")));
  const auto suffix = ParseSuffix(text.substr(digits.size()));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  if (!suffix || digits.empty() || digits.contains('.')) return std::nullopt;
  const std::int64_t tens = suffix->tens - static_cast<std::int64_t>(digits.size() - point);
  for (int twos = 0; twos < suffix->twos; ++twos) {
    int carry = 0;
    for (char& digit : std::views::reverse(digits)) {
      const int doubled = (2 * (digit - '0')) + carry;
      digit = static_cast<char>('0' + (doubled % 10));
      carry = doubled / 10;
    }
    if (carry != 0) digits.insert(0, "1");
  }
  const size_t first = digits.find_first_not_of('0');
  if (first == std::string::npos) return "0";
  const size_t end = digits.find_last_not_of('0') + 1;
  return StrCat(negative ? "-" : "", digits.substr(first, end - first), 'e',
                tens + static_cast<std::int64_t>(digits.size() - end));
}

}  // namespace skiff::api
