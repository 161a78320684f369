#pragma once

#include "pkg/api/meta.h"
#include "pkg/api/quantity.h"

namespace skiff::api {

struct Taint {
  Symbol key;
  Symbol value;
  Symbol effect;
  std::optional<Time> time_added;

  static void Describe(auto& f, auto& taint) {
    f.Field(1, "key", taint.key);
    f.Field(2, "value", taint.value);
    f.Field(3, "effect", taint.effect);
    f.Field(4, "timeAdded", taint.time_added);
  }
  bool operator==(const Taint&) const = default;
};

// Only read on the way to a Node.
struct NodeCondition {
  std::string_view type;
  std::string_view status;
  std::optional<Time> heartbeat_time;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(3, "lastHeartbeatTime", condition.heartbeat_time);
  }
};

struct AttachedVolume {
  Symbol name;
  Symbol device_path;

  static void Describe(auto& f, auto& volume) {
    f.Field(1, "name", volume.name);
    f.Required(2, "devicePath", volume.device_path);
  }
  size_t Hash() const { return name.Hash(); }
  bool operator==(const AttachedVolume&) const = default;
};

struct Node : Object {
  static inline const Resource kResource{
      .version = "v1", .plural = "nodes", .kind = "Node", .namespaced = false};

  StringMap labels;
  Time creation_time;
  std::vector<Taint> taints;
  SharedList<Symbol> pod_cidrs;
  Symbol ttl;  // The annotation node.alpha.kubernetes.io/ttl.
  SharedList<Symbol> volumes_in_use;
  SharedList<AttachedVolume> volumes_attached;
  std::int64_t allocatable_millicores = 0;
  std::optional<Time> ready_heartbeat_time;
  ConditionStatus ready = ConditionStatus::kAbsent;
  ConditionStatus memory_pressure = ConditionStatus::kAbsent;
  ConditionStatus disk_pressure = ConditionStatus::kAbsent;
  ConditionStatus pid_pressure = ConditionStatus::kAbsent;
  ConditionStatus network_unavailable = ConditionStatus::kAbsent;
  bool unschedulable = false;
  bool attach_managed = false;  // Its kubelet leaves attaching disks to the manager.

  static void Describe(auto& f, auto& node) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, node.meta);
      meta.Field(8, "creationTimestamp", node.creation_time);
      meta.Field(11, "labels", node.labels);
      meta.Derived(12, "annotations",
                   [&](const MapOf<std::string_view>& all) { node.KeepAnnotations(all); });
    });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(4, "unschedulable", node.unschedulable);
      spec.Field(5, "taints", node.taints);
      spec.Field(7, "podCIDRs", node.pod_cidrs);
    });
    f.Nested(3, "status", [&](auto& status) {
      status.Derived(2, "allocatable", [&](const MapOf<Quantity>& all) { node.KeepCpu(all); });
      status.Derived(4, "conditions",
                     [&](const std::vector<NodeCondition>& all) { node.KeepConditions(all); });
      status.Field(9, "volumesInUse", node.volumes_in_use);
      status.Field(10, "volumesAttached", node.volumes_attached);
    });
  }
  bool operator==(const Node&) const = default;

 private:
  void KeepAnnotations(const MapOf<std::string_view>& annotations);
  void KeepCpu(const MapOf<Quantity>& allocatable);
  void KeepConditions(const std::vector<NodeCondition>& conditions);
};

}  // namespace skiff::api
