#pragma once

#include <bitset>

#include "pkg/base/status.h"
#include "pkg/controller/workloads/cronjob/zone.h"

namespace skiff::controller::cronjob {

// A CronJob's `spec.schedule`: five fields of cron, or a descriptor such as @daily or @every 1h.
struct Schedule {
  using Values = std::bitset<64>;

  // `zone` applies unless the text begins with one of its own, as TZ= or CRON_TZ=.
  static Result<Schedule> Parse(std::string_view text, Zone zone);

  // The first start after `time`: the zone's clock shows a matching minute then. Nothing if there
  // is none by the end of the fifth year after that one.
  std::optional<Second> Next(Second time) const;

  std::optional<std::chrono::seconds> every;  // With this, the other members do not count.
  Zone zone;
  Values minutes;
  Values hours;
  Values days;
  Values months;
  Values weekdays;
  bool either_day = false;  // A date needs only one of `days` and `weekdays`.
};

}  // namespace skiff::controller::cronjob
