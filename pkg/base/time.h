#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace skiff {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
// Monotonic, for intervals and deadlines.
using Instant = std::chrono::steady_clock::time_point;
// Wall time, for what objects say.
using Time = std::chrono::sys_time<std::chrono::microseconds>;

inline double ToSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Saturates at 100 years either way, so that the result can be added to any Instant.
Duration FromSeconds(double seconds);

// Durations as Kubernetes' flags spell them: "1h30m", "1.5s", "500ms", "0".
std::optional<Duration> ParseDuration(std::string_view text);
std::string FormatDuration(Duration duration);

// RFC 3339. Both formats are in UTC: whole seconds, and exactly six fractional digits.
std::optional<Time> ParseTime(std::string_view text);
std::string FormatTime(Time time);
std::string FormatMicroTime(Time time);

}  // namespace skiff
