#pragma once

#include "pkg/api/meta.h"
#include "pkg/api/pod_parts.h"
#include "pkg/base/compact_optional.h"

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

struct Pod : Object {
  static inline const Resource kResource{.version = "v1", .plural = "pods", .kind = "Pod"};

  std::int64_t generation = 0;
  Time creation_time;
  CompactOptional<std::int64_t> deletion_grace_seconds;
  StringMap labels;

  Symbol node_name;
  Symbol hostname;
  Symbol subdomain;
  // The named ones: of containers, then of init containers that keep running.
  SharedList<ContainerPort> ports;
  // Those that can match a NoExecute taint, in order.
  SharedList<Toleration> tolerations;
  CompactOptional<std::int64_t> termination_grace_seconds;
  // Of an unbound pod: the one node that its required affinity names, as a DaemonSet's does.
  Symbol affinity_node;
  SharedList<PodVolume> volumes;  // Only those of a PodVolume::Kind.
  SharedList<PodResourceClaim> resource_claims;
  SharedList<PodResources> resource_part;  // One.

  Symbol phase;
  SharedList<Symbol> ips;                 // In canonical form.
  SharedList<Disruption> disruption;      // None or one.
  SharedList<DeletionRank> rank;          // None where it is all zeros, or one.
  SharedList<PodProgress> progress_part;  // None or one.
  ConditionStatus ready = ConditionStatus::kAbsent;
  bool evicted = false;        // status.reason is Evicted.
  bool still_running = false;  // It is terminating, and some container runs.
  CompactOptional<Time> start_time;
  CompactOptional<Time> ready_transition_time;
  CompactOptional<Time> scheduled_time;  // PodScheduled's lastTransitionTime.

  static void Describe(auto& f, auto& pod);  // In pod_wire.h.

  const PodResources& resources() const;
  // Empty for a pod that is unfinished, and has a controller other than a Job.
  const PodProgress& progress() const;
  DeletionRank deletion_rank() const { return rank.empty() ? DeletionRank() : rank[0]; }
  bool finished() const { return phase == "Succeeded" || phase == "Failed"; }
  // It will never use its volumes again.
  bool terminated() const { return finished() || (meta.terminating() && !still_running); }
  bool operator==(const Pod&) const = default;
};

}  // namespace skiff::api
