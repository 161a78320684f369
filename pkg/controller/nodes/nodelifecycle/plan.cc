#include "pkg/controller/nodes/nodelifecycle/plan.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <vector>

#include "pkg/base/strings.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::nodelifecycle {
namespace {

using enum api::ConditionStatus;

Json Precondition(const api::Object& object) {
  return Json::Object({{"resourceVersion", object.meta.resource_version}});
}

client::Patch ConditionsPatch(const api::Object& object, const Json& conditions,
                              std::string reason) {
  return {.type = client::PatchType::kStrategic,
          .subresource = "status",
          .body = Json::Object({{"metadata", Precondition(object)},
                                {"status", Json::Object({{"conditions", conditions}})}}),
          .reason = std::move(reason)};
}

Json ToJson(const api::Taint& taint) {
  Json json = Json::Object({{"key", taint.key}, {"effect", taint.effect}});
  if (!taint.value.empty()) json.Set("value", taint.value);
  if (taint.time_added) json.Set("timeAdded", FormatTime(*taint.time_added));
  return json;
}

struct WantedTaint {
  std::string_view key;
  bool present = false;
};

// One patch adds and removes, so an exchange never leaves the node without a taint.
Plan PlanTaints(const api::Node& node, std::string_view effect,
                std::initializer_list<WantedTaint> all_wanted, Time now) {
  const auto fulfilled = [&](const WantedTaint& wanted) {
    return HasTaint(node, wanted.key, effect) == wanted.present;
  };
  if (std::ranges::all_of(all_wanted, fulfilled)) return std::nullopt;

  std::vector<api::Taint> taints = node.taints;
  std::vector<std::string> changes;
  for (const WantedTaint& wanted : all_wanted) {
    if (fulfilled(wanted)) continue;
    changes.push_back(
        StrCat(wanted.present ? "add" : "remove", " taint ", wanted.key, ':', effect));
    if (wanted.present) {
      taints.push_back({.key = wanted.key, .effect = effect, .time_added = now});
    } else {
      std::erase_if(taints, [&](const api::Taint& taint) {
        return taint.key == wanted.key && taint.effect == effect;
      });
    }
  }
  Json list = taints.empty() ? Json(nullptr) : Json::Array();
  for (const api::Taint& taint : taints) list.Append(ToJson(taint));
  return client::Patch{.type = client::PatchType::kStrategic,
                       .body = Json::Object({{"metadata", Precondition(node)},
                                             {"spec", Json::Object({{"taints", list}})}}),
                       .reason = Join(changes, ", ")};
}

}  // namespace

Plan PlanUnknown(const api::Node& node, Time now) {
  if (node.ready == kUnknown) return std::nullopt;
  using Condition = std::pair<std::string_view, api::ConditionStatus>;
  const Condition ready{"Ready", node.ready};
  const Condition memory{"MemoryPressure", node.memory_pressure};
  const Condition disk{"DiskPressure", node.disk_pressure};
  const Condition pid{"PIDPressure", node.pid_pressure};
  const auto unknown = [&](std::string_view type, std::string_view reason,
                           std::string_view message) {
    return Json::Object({{"type", type},
                         {"status", "Unknown"},
                         {"reason", reason},
                         {"message", message},
                         {"lastTransitionTime", FormatTime(now)}});
  };

  Json conditions = Json::Array();
  // A patch also orders what it names. Kubelets put Ready last, and scripts rely on that.
  for (const auto& [type, status] : {memory, disk, pid, ready}) {
    if (status == kAbsent || status == kUnknown) continue;
    conditions.Append(unknown(type, "NodeStatusUnknown", "Kubelet stopped posting node status."));
  }
  for (const auto& [type, status] : {ready, memory, disk, pid}) {
    if (status != kAbsent) continue;
    conditions.Append(unknown(type, "NodeStatusNeverUpdated", "Kubelet never posted node status.")
                          .Set("lastHeartbeatTime", FormatTime(node.creation_time)));
  }
  return ConditionsPatch(node, conditions, "the node is silent");
}

Plan PlanNoSchedule(const api::Node& node, Time now) {
  return PlanTaints(
      node, kNoSchedule,
      {{.key = kNotReady, .present = node.ready == kFalse},
       {.key = kUnreachable, .present = node.ready == kUnknown},
       {.key = "node.kubernetes.io/memory-pressure", .present = node.memory_pressure == kTrue},
       {.key = "node.kubernetes.io/disk-pressure", .present = node.disk_pressure == kTrue},
       {.key = "node.kubernetes.io/pid-pressure", .present = node.pid_pressure == kTrue},
       {.key = "node.kubernetes.io/network-unavailable",
        .present = node.network_unavailable == kTrue},
       {.key = "node.kubernetes.io/unschedulable", .present = node.unschedulable}},
      now);
}

Plan PlanBetaLabels(const api::Node& node) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kCopies{
      {{"kubernetes.io/os", "beta.kubernetes.io/os"},
       {"kubernetes.io/arch", "beta.kubernetes.io/arch"}}};
  std::optional<Json> labels;
  for (const auto& [stable, beta] : kCopies) {
    const std::optional<Symbol> value = node.labels.Find(stable);
    if (!value || value == node.labels.Find(beta)) continue;
    if (!labels) labels = Json::Object();
    labels->Set(beta, *value);
  }
  if (!labels) return std::nullopt;
  return client::Patch{.type = client::PatchType::kStrategic,
                       .body = Json::Object({{"metadata", Json::Object({{"labels", *labels}})}}),
                       .reason = "copy the os and arch labels to their beta names"};
}

bool AwaitsNoExecute(const api::Node& node) { return IsUnready(node) && !HasHealthTaint(node); }

Plan PlanNoExecute(const api::Node& node, Time now) {
  if (node.ready == kAbsent) return std::nullopt;
  return PlanTaints(node, kNoExecute,
                    {{.key = kNotReady, .present = node.ready == kFalse},
                     {.key = kUnreachable, .present = node.ready == kUnknown}},
                    now);
}

Plan PlanNoExecuteOutOfTurn(const api::Node& node, Time now) {
  return HasHealthTaint(node) ? PlanNoExecute(node, now) : std::nullopt;
}

Plan PlanWithoutNoExecute(const api::Node& node, Time now) {
  return PlanTaints(node, kNoExecute, {{.key = kNotReady}, {.key = kUnreachable}}, now);
}

bool IsUnready(const api::Node& node) { return node.ready == kFalse || node.ready == kUnknown; }

bool NeedsMarking(const api::Pod& pod) { return pod.ready != kAbsent && pod.ready != kFalse; }

Plan PlanMarking(const api::Pod& pod, const api::Node& node, Time now) {
  if (!NeedsMarking(pod) || !IsUnready(node)) return std::nullopt;
  const Json not_ready = Json::Object(
      {{"type", "Ready"}, {"status", "False"}, {"lastTransitionTime", FormatTime(now)}});
  return ConditionsPatch(pod, Json::Array({not_ready}),
                         StrCat("its node ", node.meta.name, " is not ready"));
}

}  // namespace skiff::controller::nodelifecycle
