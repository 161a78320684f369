#include "pkg/api/node.h"

namespace skiff::api {

void Node::KeepAnnotations(const MapOf<std::string_view>& annotations) {
  for (const auto& [key, value] : annotations.entries) {
    if (key == "node.alpha.kubernetes.io/ttl") ttl = value;
    if (key == "volumes.kubernetes.io/controller-managed-attach-detach") attach_managed = true;
  }
}

void Node::KeepCpu(const MapOf<Quantity>& allocatable) {
  for (const auto& [name, amount] : allocatable.entries) {
    if (name == "cpu") allocatable_millicores = ParseMilli(amount.text).value_or(0);
  }
}

void Node::KeepConditions(const std::vector<NodeCondition>& conditions) {
  for (const NodeCondition& condition : conditions) {
    const auto keep_first = [&](std::string_view type, ConditionStatus& status) {
      const bool first = condition.type == type && status == ConditionStatus::kAbsent;
      if (first) status = ParseConditionStatus(condition.status);
      return first;
    };
    if (keep_first("Ready", ready)) ready_heartbeat_time = condition.heartbeat_time;
    keep_first("MemoryPressure", memory_pressure);
    keep_first("DiskPressure", disk_pressure);
    keep_first("PIDPressure", pid_pressure);
    keep_first("NetworkUnavailable", network_unavailable);
  }
}

}  // namespace skiff::api
