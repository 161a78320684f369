#include "pkg/api/quantity.h"

#include <algorithm>
#include <array>
#include <cmath>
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

}  // namespace skiff::api
