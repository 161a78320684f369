#include "pkg/controller/nodes/tainteviction/plan.h"

#include <algorithm>

#include "pkg/controller/nodes/wall_time.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::tainteviction {
namespace {

bool IsEquality(const api::Toleration& toleration) {
  return toleration.op.empty() || toleration.op == "Equal";
}

// The first that matches. Where an unknown operator leaves open which that is, the most lenient.
const api::Toleration* TolerationFor(const api::Pod& pod, const api::Taint& taint) {
  const api::Toleration* used = nullptr;
  for (const api::Toleration& toleration : pod.tolerations) {
    if (!Matches(toleration, taint)) continue;
    if (!toleration.seconds) return &toleration;
    if (used == nullptr || toleration.seconds > used->seconds) used = &toleration;
    if (toleration.op == "Exists" || IsEquality(toleration)) break;
  }
  return used;
}

Duration LimitOf(std::int64_t seconds) {
  return FromSeconds(static_cast<double>(std::max<std::int64_t>(seconds, 0)));
}

}  // namespace

Taints NoExecuteTaints(const api::Node& node) {
  Taints taints;
  for (const api::Taint& taint : node.taints) {
    if (taint.effect == kNoExecute) taints.push_back(taint);
  }
  return taints;
}

bool Matches(const api::Toleration& toleration, const api::Taint& taint) {
  if (!toleration.effect.empty() && toleration.effect != taint.effect) return false;
  if (!toleration.key.empty() && toleration.key != taint.key) return false;
  return !IsEquality(toleration) || toleration.value == taint.value;
}

Tolerance ToleranceOf(const api::Pod& pod, const Taints& taints) {
  Tolerance tolerance;
  for (const api::Taint& taint : taints) {
    const api::Toleration* used = TolerationFor(pod, taint);
    if (used == nullptr) return {.unmatched = true, .limit = 0s};
    if (!used->seconds) continue;
    tolerance.limit = std::min(tolerance.limit.value_or(Duration::max()), LimitOf(*used->seconds));
  }
  return tolerance;
}

bool IsEvicted(const api::Pod& pod) { return pod.meta.terminating() && IsDisruptedBy(pod, kCause); }

std::optional<Deadline> PlanDeadline(const api::Pod& pod, const Taints& taints,
                                     const std::optional<Deadline>& current, Instant now) {
  const Tolerance tolerance = ToleranceOf(pod, taints);
  // Our own condition makes a terminating pod look evicted before its DELETE is sent.
  if (!tolerance.limit || (!current && IsEvicted(pod))) return std::nullopt;
  if (current && current->counted_down && !tolerance.unmatched) return current;
  if (*tolerance.limit > 0s) return Deadline{.at = now + *tolerance.limit, .counted_down = true};
  return current && !current->counted_down ? current : Deadline{.at = now};
}

std::optional<Deadline> PlanDeadlineAtStart(const api::Pod& pod, const Taints& taints,
                                            Duration grace, Instant now, Time wall_now) {
  std::optional<Deadline> deadline = PlanDeadline(pod, taints, std::nullopt, now);
  if (!deadline || !deadline->counted_down) return deadline;
  const Time arrival = pod.scheduled_time.value_or(pod.creation_time);
  for (const api::Taint& taint : taints) {
    const api::Toleration* used = TolerationFor(pod, taint);
    if (used == nullptr || !used->seconds || !taint.time_added) continue;
    const Duration limit = LimitOf(*used->seconds);
    const Duration served = nodes::Between(std::max(*taint.time_added, arrival), wall_now);
    const Duration left = std::clamp(limit - served, std::min(grace, limit), limit);
    deadline->at = std::min(deadline->at, now + left);
  }
  return deadline;
}

bool Confirms(const api::Pod& pod, const Taints& cached, const Taints& live) {
  const Tolerance tolerance = ToleranceOf(pod, live);
  if (tolerance.unmatched) return true;
  const auto still_there = [&](const api::Taint& taint) {
    return std::ranges::contains(live, taint);
  };
  return tolerance.limit && std::ranges::all_of(cached, still_there);
}

}  // namespace skiff::controller::tainteviction
