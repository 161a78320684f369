#include "pkg/api/quantity.h"

#include <algorithm>
#include <array>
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
  const auto exponent = ParseNumber<std::int16_t>(WithoutPlus(text.substr(1)));
  return exponent ? std::optional(Suffix{.tens = *exponent}) : std::nullopt;
}

using Milli = Amount::Milli;

constexpr Milli kQuintillion = 1'000'000'000'000'000'000;
constexpr Milli kMostMilli = kQuintillion * kQuintillion;
constexpr Milli kMostBinaryMilli = Milli{INT64_MAX} * 1000;

// The thousandths of `digits` times 10^tens, rounded up. REQUIRES: the last digit is not 0.
Milli Scale(std::string_view digits, std::int64_t tens) {
  const std::int64_t whole_digits = std::ssize(digits) + tens + 3;
  if (whole_digits > 36) return kMostMilli;
  Milli milli = 0;
  for (std::int64_t i = 0; i < whole_digits; ++i) {
    milli = (milli * 10) + (i < std::ssize(digits) ? digits[static_cast<size_t>(i)] - '0' : 0);
  }
  return whole_digits < std::ssize(digits) ? milli + 1 : milli;
}

std::string Digits(Milli number) {
  const Milli high = number / kQuintillion;
  if (high == 0) return std::to_string(static_cast<std::int64_t>(number));
  const auto low = static_cast<std::int64_t>((number < 0 ? -number : number) % kQuintillion);
  return Digits(high) + std::to_string(low + static_cast<std::int64_t>(kQuintillion)).substr(1);
}

}  // namespace

Amount::Amount(Milli milli, Notation notation) : notation_(notation) {
  const Milli most = notation == Notation::kBinary ? kMostBinaryMilli : kMostMilli;
  milli = std::clamp(milli, -most, most);
  high_ = static_cast<std::int64_t>(milli >> 64U);
  low_ = static_cast<std::uint64_t>(milli);
}

std::optional<Amount> Amount::Parse(std::string_view text) {
  const std::string_view number = text.substr(0, text.find_first_not_of("+-0123456789."));
  const std::string_view ending = text.substr(number.size());
  const std::optional<Suffix> suffix = ParseSuffix(ending);
  if (!suffix) return std::nullopt;
  const Notation notation = suffix->twos != 0        ? Notation::kBinary
                            : suffix->text != ending ? Notation::kExponent
                                                     : Notation::kDecimal;
  // As the server spells nearly every quantity.
  const auto whole = ParseNumber<std::int32_t>(number);
  if (whole && suffix->tens >= -3 && suffix->tens <= 18) {
    Milli milli = *whole * (Milli{1} << static_cast<unsigned>(suffix->twos));
    for (int tens = -3; tens < suffix->tens; ++tens) milli *= 10;
    return Amount(milli, notation);
  }
  const std::optional<std::string> exact = ExactAmount(text);
  if (!exact) return std::nullopt;
  const size_t mark = exact->find('e');
  if (mark == std::string::npos) return Amount(0, notation);
  const std::string_view spelt = *exact;
  const size_t sign = spelt.starts_with('-') ? 1 : 0;
  const Milli milli = Scale(spelt.substr(sign, mark - sign),
                            ParseNumber<std::int64_t>(spelt.substr(mark + 1)).value_or(0));
  return Amount(sign != 0 ? -milli : milli, notation);
}

std::string Amount::ToString() const {
  Milli number = milli();
  if (number == 0) return "0";
  Suffix wanted;
  if (notation_ == Notation::kBinary && number % 1000 == 0 &&
      (number >= 1'024'000 || number <= -1'024'000)) {
    for (number /= 1000; number % 1024 == 0; number /= 1024) wanted.twos += 10;
  } else {
    const bool unbounded = notation_ == Notation::kExponent;
    for (wanted.tens = -3; number % 1000 == 0 && (unbounded || wanted.tens < 18); number /= 1000) {
      wanted.tens += 3;
    }
    if (unbounded && wanted.tens != 0) return StrCat(Digits(number), 'e', wanted.tens);
  }
  const auto is_wanted = [&](const Suffix& suffix) {
    return suffix.tens == wanted.tens && suffix.twos == wanted.twos;
  };
  return StrCat(Digits(number), std::ranges::find_if(kSuffixes, is_wanted)->text);
}

Amount Amount::operator+(const Amount& other) const {
  return Amount(milli() + other.milli(), milli() == 0 ? other.notation_ : notation_);
}

Amount Amount::operator-(const Amount& other) const {
  return *this + Amount(-other.milli(), other.notation_);
}

std::optional<Amount> FindAmount(const Amounts& amounts, std::string_view name) {
  for (const NamedAmount& entry : amounts) {
    if (entry.name == name) return entry.amount;
  }
  return std::nullopt;
}

std::optional<std::int64_t> ParseMilli(std::string_view text) {
  return Amount::Parse(text).transform([](const Amount& amount) {
    return static_cast<std::int64_t>(std::clamp<Milli>(amount.milli(), -INT64_MAX, INT64_MAX));
  });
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
