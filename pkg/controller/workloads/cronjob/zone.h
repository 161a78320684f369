#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace skiff::controller::cronjob {

using Second = std::chrono::sys_seconds;

// A time zone; by default UTC. Cheap to copy, and thread-safe.
class Zone {
 public:
  // A stretch of time in which the clocks do not change. The next may have the same offset.
  struct Span {
    std::chrono::seconds offset{};
    Second end;
  };

  // By its exact IANA name. The first call loads the zone data.
  static std::optional<Zone> Named(std::string_view name);
  // That of the variable TZ, or else of /etc/localtime, or else UTC.
  static Zone OfProcess();

  Span SpanFrom(Second time) const;
  // RFC 3339, with this zone's offset.
  std::string Format(Second time) const;

 private:
  const std::chrono::time_zone* named_ = nullptr;
  bool from_file_ = false;  // A compiled zone without a name, which only the C library reads.
};

}  // namespace skiff::controller::cronjob
