#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct ContainerPort {
  Symbol name;
  Symbol protocol;
  std::int32_t port = 0;

  static void Describe(auto& f, auto& port) {
    f.Field(1, "name", port.name);
    f.Field(3, "containerPort", port.port);
    f.Field(4, "protocol", port.protocol);
  }
  size_t Hash() const { return HashOf(name, port); }
  bool operator==(const ContainerPort&) const = default;
};

struct Toleration {
  Symbol key;
  Symbol op;
  Symbol value;
  Symbol effect;
  std::optional<std::int64_t> seconds;

  static void Describe(auto& f, auto& toleration) {
    f.Field(1, "key", toleration.key);
    f.Field(2, "operator", toleration.op);
    f.Field(3, "value", toleration.value);
    f.Field(4, "effect", toleration.effect);
    f.Field(5, "tolerationSeconds", toleration.seconds);
  }
  size_t Hash() const { return HashOf(key, value, seconds); }
  bool operator==(const Toleration&) const = default;
};

// The next four are only read on the way to a Pod.
struct Container {
  std::string_view name;
  std::vector<ContainerPort> ports;
  std::string_view restart_policy;

  static void Describe(auto& f, auto& container) {
    f.Field(1, "name", container.name);
    f.Field(6, "ports", container.ports);
    f.Field(24, "restartPolicy", container.restart_policy);
  }
};

struct ContainerStatus {
  std::string_view name;
  std::int32_t restarts = 0;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "name", status.name);
    f.Field(5, "restartCount", status.restarts);
  }
};

struct PodIp {
  std::string_view ip;
  static void Describe(auto& f, auto& address) { f.Field(1, "ip", address.ip); }
};

struct PodCondition {
  std::string_view type;
  std::string_view status;
  std::string_view reason;
  std::optional<Time> transition_time;
  std::int64_t observed_generation = 0;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(4, "lastTransitionTime", condition.transition_time);
    f.Field(5, "reason", condition.reason);
    f.Field(7, "observedGeneration", condition.observed_generation);
  }
};

// The condition DisruptionTarget.
struct Disruption {
  ConditionStatus status = ConditionStatus::kAbsent;
  Symbol reason;
  std::int64_t observed_generation = 0;

  size_t Hash() const { return reason.Hash(); }
  bool operator==(const Disruption&) const = default;
};

// What only the choice of pods for a scale-down reads. It is all zeros for most pods.
struct DeletionRank {
  std::int32_t cost = 0;              // The annotation controller.kubernetes.io/pod-deletion-cost.
  std::int32_t restarts = 0;          // The most of any container.
  std::int32_t sidecar_restarts = 0;  // And of any init container that keeps running.

  size_t Hash() const { return HashOf(cost, restarts, sidecar_restarts); }
  bool operator==(const DeletionRank&) const = default;
};

struct Pod : Object {
  static inline const Resource kResource{.version = "v1", .plural = "pods", .kind = "Pod"};

  StringMap labels;
  std::int64_t generation = 0;
  Time creation_time;
  std::optional<std::int64_t> deletion_grace_seconds;

  Symbol node_name;
  Symbol hostname;
  Symbol subdomain;
  // The named ones: of containers, then of init containers that keep running.
  SharedList<ContainerPort> ports;
  // Those that can match a NoExecute taint, in order.
  SharedList<Toleration> tolerations;
  std::optional<std::int64_t> termination_grace_seconds;

  Symbol phase;
  SharedList<Symbol> ips;  // In canonical form.
  std::optional<Time> ready_transition_time;
  SharedList<Disruption> disruption;  // None or one.
  SharedList<DeletionRank> rank;      // None where it is all zeros, or one.
  // PodScheduled's lastTransitionTime. The next two members fit into its padding.
  [[no_unique_address]] std::optional<Time> scheduled_time;
  ConditionStatus ready = ConditionStatus::kAbsent;
  bool evicted = false;  // status.reason is Evicted.

  static void Describe(auto& f, auto& pod) {
    DeletionRank rank;
    std::vector<std::string_view> sidecars;
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, pod.meta);
      meta.Field(7, "generation", pod.generation);
      meta.Field(8, "creationTimestamp", pod.creation_time);
      meta.Field(10, "deletionGracePeriodSeconds", pod.deletion_grace_seconds);
      meta.Field(11, "labels", pod.labels);
      meta.Derived(12, "annotations",
                   [&](const MapOf<std::string_view>& all) { rank.cost = DeletionCost(all); });
    });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Derived(2, "containers",
                   [&](const std::vector<Container>& all) { pod.KeepPorts(all, false); });
      spec.Derived(20, "initContainers", [&](const std::vector<Container>& all) {
        pod.KeepPorts(all, true);
        sidecars = SidecarNames(all);
      });
      spec.Field(4, "terminationGracePeriodSeconds", pod.termination_grace_seconds);
      spec.Field(10, "nodeName", pod.node_name);
      spec.Field(16, "hostname", pod.hostname);
      spec.Field(17, "subdomain", pod.subdomain);
      spec.Derived(22, "tolerations",
                   [&](const std::vector<Toleration>& all) { pod.KeepTolerations(all); });
    });
    f.Nested(3, "status", [&](auto& status) {
      status.Field(1, "phase", pod.phase);
      status.Derived(2, "conditions",
                     [&](const std::vector<PodCondition>& all) { pod.KeepConditions(all); });
      status.Derived(4, "reason",
                     [&](std::string_view reason) { pod.evicted = reason == "Evicted"; });
      status.Derived(12, "podIPs", [&](const std::vector<PodIp>& all) { pod.KeepIps(all); });
      status.Derived(8, "containerStatuses", [&](const std::vector<ContainerStatus>& all) {
        rank.restarts = MostRestarts(all, nullptr);
      });
      status.Derived(10, "initContainerStatuses", [&](const std::vector<ContainerStatus>& all) {
        rank.sidecar_restarts = MostRestarts(all, &sidecars);
      });
    });
    if (rank != DeletionRank()) pod.rank = {rank};
  }

  DeletionRank deletion_rank() const { return rank.empty() ? DeletionRank() : rank[0]; }
  bool finished() const { return phase == "Succeeded" || phase == "Failed"; }
  bool operator==(const Pod&) const = default;

 private:
  static std::int32_t DeletionCost(const MapOf<std::string_view>& annotations);
  static std::vector<std::string_view> SidecarNames(const std::vector<Container>& init_containers);
  // Among the containers of these sorted names, if given.
  static std::int32_t MostRestarts(const std::vector<ContainerStatus>& statuses,
                                   const std::vector<std::string_view>* names);
  void KeepPorts(const std::vector<Container>& containers, bool init);
  void KeepTolerations(const std::vector<Toleration>& all);
  void KeepConditions(const std::vector<PodCondition>& conditions);
  void KeepIps(const std::vector<PodIp>& addresses);
};

}  // namespace skiff::api
