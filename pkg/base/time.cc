#include "pkg/base/time.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "pkg/base/strings.h"

namespace skiff {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view kDigits = "0123456789";
constexpr std::array<std::pair<std::string_view, Duration>, 8> kUnits{{{"ns", 1ns},
                                                                       {"us", 1us},
                                                                       {"µs", 1us},
                                                                       {"μs", 1us},
                                                                       {"ms", 1ms},
                                                                       {"s", 1s},
                                                                       {"m", 1min},
                                                                       {"h", 1h}}};

std::string_view Take(std::string_view& text, size_t length) {
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  return taken;
}

// Whether `text` is like `shape`, in which 0 stands for any digit.
bool HasShape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char letter, char wanted) {
    return wanted == '0' ? kDigits.contains(letter) : letter == wanted;
  });
}

int NumberAt(std::string_view text, size_t at, size_t length) {
  return ParseNumber<int>(text.substr(at, length)).value_or(0);
}

std::string Padded(int64_t number, size_t width) {
  const std::string digits = std::to_string(number);
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

// `amount` in `unit`s, without trailing zeros.
std::string Decimal(Duration amount, Duration unit) {
  std::string fraction = Padded((amount % unit).count(), std::to_string(unit.count()).size() - 1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return StrCat(amount / unit, fraction.empty() ? "" : ".", fraction);
}

std::string DateAndClock(Time time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return StrCat(Padded(static_cast<int>(date.year()), 4), '-',
                Padded(static_cast<unsigned>(date.month()), 2), '-',
                Padded(static_cast<unsigned>(date.day()), 2), 'T', Padded(clock.hours().count(), 2),
                ':', Padded(clock.minutes().count(), 2), ':', Padded(clock.seconds().count(), 2));
}

}  // namespace

Duration FromSeconds(double seconds) {
  constexpr double kCentury = 100 * 365.25 * 86400;
  return Duration(std::llround(std::clamp(seconds, -kCentury, kCentury) * 1e9));
}

std::optional<Duration> ParseDuration(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text == "0") return 0s;
  if (text.empty()) return std::nullopt;
  long double total = 0;
  while (!text.empty()) {
    const auto amount = ParseNumber<long double>(Take(text, text.find_first_not_of("0123456789.")));
    const auto* unit = std::ranges::find(kUnits, Take(text, text.find_first_of("0123456789.")),
                                         &decltype(kUnits)::value_type::first);
    if (!amount || unit == kUnits.end()) return std::nullopt;
    total += *amount * static_cast<long double>(unit->second.count());
  }
  if (total > static_cast<long double>(FromSeconds(HUGE_VAL).count())) return std::nullopt;
  return Duration(std::llround(negative ? -total : total));
}

std::string FormatDuration(Duration duration) {
  if (duration == 0s) return "0s";
  const std::string_view sign = duration < 0s ? "-" : "";
  const Duration size = chrono::abs(duration);
  if (size < 1us) return StrCat(sign, size.count(), "ns");
  if (size < 1ms) return StrCat(sign, Decimal(size, 1us), "µs");
  if (size < 1s) return StrCat(sign, Decimal(size, 1ms), "ms");
  return StrCat(sign, size >= 1h ? StrCat(size / 1h, 'h') : "",
                size >= 1min ? StrCat(size % 1h / 1min, 'm') : "", Decimal(size % 1min, 1s), 's');
}

std::optional<Time> ParseTime(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  const std::string_view head = Take(text, kShape.size());
  if (!HasShape(head, kShape)) return std::nullopt;
  const auto date =
      chrono::year(NumberAt(head, 0, 4)) / NumberAt(head, 5, 2) / NumberAt(head, 8, 2);
  const chrono::hours hour(NumberAt(head, 11, 2));
  const chrono::minutes minute(NumberAt(head, 14, 2));
  const chrono::seconds second(NumberAt(head, 17, 2));
  if (!date.ok() || hour >= 24h || minute >= 60min || second >= 60s) return std::nullopt;
  Time time = chrono::sys_days(date) + hour + minute + second;

  if (text.starts_with('.')) {
    text.remove_prefix(1);
    const std::string_view fraction = Take(text, text.find_first_not_of(kDigits));
    if (fraction.empty()) return std::nullopt;
    time += chrono::microseconds(NumberAt(StrCat(fraction.substr(0, 6), "00000"), 0, 6));
  }
  if (text == "Z") return time;
  if (!HasShape(text, "+00:00") && !HasShape(text, "-00:00")) return std::nullopt;
  if (NumberAt(text, 1, 2) >= 24 || NumberAt(text, 4, 2) >= 60) return std::nullopt;
  const auto offset = chrono::hours(NumberAt(text, 1, 2)) + chrono::minutes(NumberAt(text, 4, 2));
  return text.starts_with('+') ? time - offset : time + offset;
}

std::string FormatTime(Time time) { return DateAndClock(time) + 'Z'; }

std::string FormatMicroTime(Time time) {
  const auto fraction = time - chrono::floor<chrono::seconds>(time);
  return StrCat(DateAndClock(time), '.', Padded(fraction.count(), 6), 'Z');
}

}  // namespace skiff
