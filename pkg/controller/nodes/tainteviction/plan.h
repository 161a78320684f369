#pragma once

#include <optional>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/api/pod.h"
#include "pkg/controller/pod_disruption.h"

namespace skiff::controller::tainteviction {

inline constexpr DisruptionCause kCause{
    .reason = "DeletionByTaintManager",
    .message = "Taint manager: deleting due to NoExecute taint"};

// Only those with the effect NoExecute.
using Taints = std::vector<api::Taint>;
Taints NoExecuteTaints(const api::Node& node);

// An operator that we do not know, such as a later release adds, is taken to match.
bool Matches(const api::Toleration& toleration, const api::Taint& taint);

struct Tolerance {
  bool unmatched = false;         // Some taint has no toleration. The limit is then 0.
  std::optional<Duration> limit;  // Nothing for ever. Never negative.
};
Tolerance ToleranceOf(const api::Pod& pod, const Taints& taints);

// An eviction has left it terminating, so that another would change nothing.
bool IsEvicted(const api::Pod& pod);

struct Deadline {
  Instant at;
  bool counted_down = false;  // Otherwise the pod has no time at all.
  bool operator==(const Deadline&) const = default;
};

// When the pod must go, given the deadline that it has so far. Nothing where it may stay.
std::optional<Deadline> PlanDeadline(const api::Pod& pod, const Taints& taints,
                                     const std::optional<Deadline>& current, Instant now);

// The same for a pod and taints that were there before we started: time already served counts,
// but `grace` remains for a node that has recovered to shed its taint.
std::optional<Deadline> PlanDeadlineAtStart(const api::Pod& pod, const Taints& taints,
                                            Duration grace, Instant now, Time wall_now);

// Whether the `live` taints bear out a deadline that has passed and rests on the `cached` ones. A
// taint that was removed and added again does not: the pod's time may have started afresh.
bool Confirms(const api::Pod& pod, const Taints& cached, const Taints& live);

}  // namespace skiff::controller::tainteviction
