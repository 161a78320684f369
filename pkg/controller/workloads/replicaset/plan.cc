#include "pkg/controller/workloads/replicaset/plan.h"

#include <algorithm>

namespace skiff::controller::replicaset {

using workloads::PodPtr;
using workloads::Pods;

Scaling PlanScaling(const api::Replicated& owner, size_t pods) {
  if (owner.meta.terminating() || owner.replicas < 0) return {};
  const auto wanted = static_cast<size_t>(owner.replicas);
  const size_t gap = std::max(wanted, pods) - std::min(wanted, pods);
  Scaling scaling{.more = gap > kMostPodsInAPass};
  (wanted > pods ? scaling.create : scaling.remove) = std::min(gap, kMostPodsInAPass);
  return scaling;
}

Pods ChooseSurplus(Pods pods, size_t count, const workloads::Crowding& crowding, Time now) {
  workloads::SortForScaleDown(pods, crowding, now);
  pods.resize(std::min(count, pods.size()));
  return pods;
}

std::vector<double> DeletionAgeRatios(const Pods& pods, const Pods& surplus, Time now) {
  const auto age = [&](const PodPtr& pod) { return (now - pod->creation_time) / 1ms; };
  std::int64_t youngest = INT64_MAX;
  for (const PodPtr& pod : pods) {
    if (workloads::IsReady(*pod)) youngest = std::min(youngest, age(pod));
  }
  std::vector<double> ratios;
  if (surplus.size() == pods.size() || youngest <= 0) return ratios;
  for (const PodPtr& pod : surplus) {
    const std::int64_t whole_times = age(pod) / youngest;
    if (workloads::IsReady(*pod)) ratios.push_back(static_cast<double>(whole_times));
  }
  return ratios;
}

api::ReplicaStatus PlanStatus(const api::Replicated& owner, const Pods& pods,
                              const std::optional<Failure>& failure, Time now) {
  api::ReplicaStatus status{.observed_generation = owner.generation,
                            .conditions = owner.status.conditions};
  for (const PodPtr& pod : pods) {
    ++status.replicas;
    if (pod->labels.Includes(owner.template_labels)) ++status.fully_labeled;
    if (workloads::IsReady(*pod)) ++status.ready;
    if (workloads::IsAvailable(*pod, owner.min_ready_seconds, now)) ++status.available;
  }
  const auto is_failure = [](const api::ReplicaCondition& condition) {
    return condition.type == api::kReplicaFailure;
  };
  if (!failure) {
    std::erase_if(status.conditions, is_failure);
  } else if (std::ranges::none_of(status.conditions, is_failure)) {
    status.conditions.push_back({.type = api::kReplicaFailure,
                                 .status = "True",
                                 .reason = failure->reason,
                                 .message = failure->message,
                                 .transition_time = now});
  }
  return status;
}

}  // namespace skiff::controller::replicaset
