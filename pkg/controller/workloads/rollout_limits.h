#pragma once

#include <algorithm>
#include <cstdint>

#include "pkg/api/int_or_string.h"
#include "pkg/base/strings.h"

namespace skiff::controller::workloads {

// `maxSurge` or `maxUnavailable` as a number of pods: itself, or a percentage of `total`.
inline std::int64_t ResolveLimit(const api::IntOrString& limit, std::int64_t total, bool round_up) {
  const auto bounded = [](std::int64_t n) { return std::clamp<std::int64_t>(n, 0, INT32_MAX); };
  const std::string_view text = limit.name;
  if (text.empty()) return bounded(limit.number);
  const auto percent = ParseNumber<std::int64_t>(text.substr(0, text.size() - 1)).value_or(0);
  return bounded(((bounded(percent) * total) + (round_up ? 99 : 0)) / 100);
}

}  // namespace skiff::controller::workloads
