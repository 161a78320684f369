#pragma once

#include <vector>

#include "pkg/settings/table.h"

namespace skiff::settings {

inline constexpr Setting<bool> kOn{
    {.flag = "on", .key = "on", .preset = "true", .configz = "Generic.On"}};
inline constexpr Setting<int> kWorkers{{.flag = "pool-workers",
                                        .key = "pool.workers",
                                        .preset = "5",
                                        .help = "How many.",
                                        .min = 1,
                                        .max = 50}};
inline constexpr Setting<double> kRate{{.flag = "rate", .key = "pool.rate", .preset = "0.1"}};
inline constexpr Setting<Duration> kPeriod{
    {.flag = "period", .key = "pool.period", .preset = "15s", .configz = "Generic.Pool.Period"}};
inline constexpr Setting<std::string> kName{{.flag = "name", .key = "name"}};
inline constexpr Setting<Path> kFile{{.flag = "file", .key = "file"}};
inline constexpr Setting<List> kItems{{.flag = "items", .key = "items", .preset = "*"}};
inline constexpr Setting<ResourceList> kIgnored{
    {.flag = "ignored", .key = "pool.ignored", .configz = "Ignored"}};
inline constexpr Setting<int> kVerbosity{{.flag = "v", .preset = "0"}};

inline Table SampleTable() {
  return {kOn, kWorkers, kName, kRate, kPeriod, kFile, kItems, kIgnored, kVerbosity};
}

inline Values ValuesOf(const std::vector<Assignment>& assignments) {
  Values values;
  for (const Assignment& given : assignments) values.SetAny(given.setting, given.value);
  return values;
}

}  // namespace skiff::settings
