#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pkg/api/pod.h"

namespace skiff::controller::workloads {

using PodPtr = api::Ptr<api::Pod>;
using Pods = std::vector<PodPtr>;

inline bool IsActive(const api::Pod& pod) { return !pod.meta.terminating() && !pod.finished(); }
inline bool IsReady(const api::Pod& pod) { return pod.ready == api::ConditionStatus::kTrue; }

// When it is available, if it stays as it is. Nothing for never.
inline std::optional<Time> AvailableFrom(const api::Pod& pod, std::int32_t min_ready_seconds) {
  if (!IsReady(pod)) return std::nullopt;
  if (min_ready_seconds == 0) return Time::min();
  if (!pod.ready_transition_time) return std::nullopt;
  return *pod.ready_transition_time + std::chrono::seconds(min_ready_seconds);
}

inline bool IsAvailable(const api::Pod& pod, std::int32_t min_ready_seconds, Time now) {
  return AvailableFrom(pod, min_ready_seconds).value_or(Time::max()) <= now;
}

// Until the next of them turns available, which no watch event marks.
inline std::optional<Duration> UntilNextAvailable(std::span<const PodPtr> pods,
                                                  std::int32_t min_ready_seconds, Time now) {
  std::optional<Time> next;
  for (const PodPtr& pod : pods) {
    const std::optional<Time> from = AvailableFrom(*pod, min_ready_seconds);
    if (from > now && (!next || from < next)) next = from;
  }
  if (!next) return std::nullopt;
  return FromSeconds(std::chrono::duration<double>(*next - now).count());
}

}  // namespace skiff::controller::workloads
