#include "pkg/controller/cleanup/podgc/plan.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "pkg/controller/ownership.h"
#include "pkg/controller/pod_disruption.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::podgc {
namespace {

constexpr DisruptionCause kNodeGone{.reason = "DeletionByPodGC",
                                    .message = "PodGC: node no longer exists"};

// It was force-deleted before, and another DELETE would change nothing.
bool IsHeldByFinalizers(const api::Pod& pod) {
  return pod.deletion_grace_seconds == 0 && !pod.meta.finalizers.empty();
}

bool NeedsWrite(const api::Pod& pod) { return !IsHeldByFinalizers(pod) || !pod.finished(); }

// When its last container ended. Nothing if one was still to run, or is reported as running: the
// others' times then say nothing of the pod's.
std::optional<Time> EndOf(const api::Pod& pod) {
  std::optional<Time> latest;
  bool main_ended = false;
  bool main_open = false;
  bool init_failed = false;
  for (const api::PodProgress::Container& container : pod.progress().containers) {
    // A kubelet reports the start of 1970 for a time that it never learnt.
    const bool ended = container.finish_time > Time();
    if (ended) latest = std::max(latest, container.finish_time);
    if (!container.init) (ended ? main_ended : main_open) = true;
    if (container.init && !container.sidecar && ended && container.exit_code != 0) {
      init_failed = true;
    }
  }
  return init_failed || (main_ended && !main_open) ? latest : std::nullopt;
}

bool HasExpired(const api::Pod& pod, Time expiry) {
  if (!pod.finished()) return false;
  const api::OwnerReference* controller = ControllerOf(pod.meta);
  return (controller == nullptr || controller->kind != "Job") &&
         EndOf(pod).value_or(expiry) < expiry;
}

Pods TerminatedExcess(const Pods& pods, int threshold) {
  if (threshold <= 0) return {};
  Pods terminated;
  for (const auto& pod : pods) {
    if (pod->finished()) terminated.push_back(pod);
  }
  const std::ptrdiff_t excess = std::ssize(terminated) - threshold;
  if (excess <= 0) return {};
  const auto rank = [](const api::Ptr<api::Pod>& pod) {
    const bool evicted = pod->evicted && pod->phase == "Failed";
    return std::tuple(!evicted, pod->creation_time, pod->meta.name.view(), pod->meta.ns.view());
  };
  std::ranges::partial_sort(terminated, terminated.begin() + excess, {}, rank);
  terminated.erase(terminated.begin() + excess, terminated.end());
  return terminated;
}

}  // namespace

bool IsOutOfService(const api::Node& node) {
  return node.ready != api::ConditionStatus::kTrue &&
         node.ready != api::ConditionStatus::kUnrecognized &&
         std::ranges::any_of(node.taints, [](const api::Taint& taint) {
           return taint.key == controller::kOutOfService;
         });
}

Garbage FindGarbage(const Pods& pods, const std::vector<api::Ptr<api::Node>>& nodes, int threshold,
                    std::optional<Time> expiry) {
  Garbage garbage;
  std::unordered_set<const api::Pod*> taken;
  for (const auto& pod : TerminatedExcess(pods, threshold)) {
    taken.insert(pod.get());
    if (NeedsWrite(*pod)) garbage.terminated.push_back(pod);
  }

  std::unordered_map<Symbol, bool> out_of_service;
  for (const auto& node : nodes) out_of_service.emplace(node->meta.name, IsOutOfService(*node));
  for (const auto& pod : pods) {
    if (!NeedsWrite(*pod) || taken.contains(pod.get())) continue;
    if (expiry && HasExpired(*pod, *expiry)) {
      garbage.expired.push_back(pod);
    } else if (pod->node_name.empty()) {
      if (pod->meta.terminating()) garbage.unscheduled.push_back(pod);
    } else if (const auto node = out_of_service.find(pod->node_name);
               node == out_of_service.end()) {
      garbage.orphaned[pod->node_name].push_back(pod);
    } else if (node->second && pod->meta.terminating()) {
      garbage.out_of_service[pod->node_name].push_back(pod);
    }
  }
  return garbage;
}

ForceDeletion PlanForceDeletion(const api::Pod& pod, const Rule& rule, Time now) {
  ForceDeletion plan;
  if (!pod.finished()) {
    Json status = Json::Object({{"phase", "Failed"}, {"observedGeneration", pod.generation}});
    const std::optional<Json> condition =
        rule.node_is_gone ? PlanDisruptionTarget(pod, kNodeGone, now) : std::nullopt;
    if (condition) status.Set("conditions", Json::Array({*condition}));
    plan.patch = PodStatusPatch(pod, status, rule.reason);
  }
  if (!IsHeldByFinalizers(pod)) {
    plan.deletion = {.uid = pod.meta.uid, .grace_seconds = 0, .reason = std::string(rule.reason)};
  }
  return plan;
}

}  // namespace skiff::controller::podgc
