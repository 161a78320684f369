#pragma once

// The parts of a Pod that only some controllers read. Equal ones are stored once.

#include "pkg/api/meta.h"
#include "pkg/api/quantity.h"

namespace skiff::api {

// The condition DisruptionTarget.
struct Disruption {
  ConditionStatus status = ConditionStatus::kAbsent;
  Symbol reason;
  std::int64_t observed_generation = 0;
  std::optional<Time> transition_time;

  size_t Hash() const {
    return HashOf(reason, transition_time.value_or(Time()).time_since_epoch().count());
  }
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

struct PodVolume {
  enum class Kind : std::uint8_t {
    kClaim,         // `source` is the claim's name.
    kEphemeral,     // `source` is that too: POD-VOLUME.
    kIscsi,         // `source` is TARGETPORTAL:IQN:LUN.
    kFibreChannel,  // `source` is [WWN1 WWN2]:LUN, or [ID1 ID2].
    kInlineCloud,   // `source` is the field's name, such as awsElasticBlockStore.
  };
  Kind kind = Kind::kClaim;
  Symbol name;
  Symbol source;

  bool is_claim() const { return kind == Kind::kClaim || kind == Kind::kEphemeral; }
  size_t Hash() const { return HashOf(name, source); }
  bool operator==(const PodVolume&) const = default;
};

// An entry of spec.resourceClaims, with its record in status.resourceClaimStatuses.
struct PodResourceClaim {
  Symbol name;
  Symbol claim_name;
  Symbol template_name;
  bool recorded = false;
  Symbol recorded_claim_name;  // Empty in a record that says that none is needed.

  static void Describe(auto& f, auto& entry) {
    f.Field(1, "name", entry.name);
    f.Field(3, "resourceClaimName", entry.claim_name);
    f.Field(4, "resourceClaimTemplateName", entry.template_name);
  }
  size_t Hash() const { return HashOf(name, claim_name, recorded_claim_name); }
  bool operator==(const PodResourceClaim&) const = default;
};

struct ContainerRequests {
  Symbol name;
  Amounts requests;

  size_t Hash() const { return HashOf(name, requests); }
  bool operator==(const ContainerRequests&) const = default;
};

// What quotas and autoscalers read.
struct PodResources {
  // As admission charges them: with sidecars, resizes, pod-level resources and overhead.
  Amounts requests;
  Amounts limits;
  // The spec's: of containers, then of sidecars.
  SharedList<ContainerRequests> containers;
  // Only where spec.resources.requests is set: `requests`, by the spec alone.
  std::optional<Amounts> pod_level_requests;

  Symbol priority_class;
  bool has_deadline = false;
  bool best_effort = false;
  bool cross_namespace_affinity = false;

  size_t Hash() const { return HashOf(requests, limits, containers, priority_class); }
  bool operator==(const PodResources&) const = default;
};

// How far a pod has run, and how it ended.
struct PodProgress {
  struct Condition {
    Symbol type;
    Symbol status;

    size_t Hash() const { return HashOf(type, status); }
    bool operator==(const Condition&) const = default;
  };
  struct Container {
    Symbol name;
    std::int32_t restarts = 0;
    bool init = false;
    bool sidecar = false;                   // An init container that keeps running.
    std::optional<std::int32_t> exit_code;  // Set where it has terminated.
    std::optional<Time> finish_time;

    size_t Hash() const {
      return HashOf(name, restarts, finish_time.value_or(Time()).time_since_epoch().count());
    }
    bool operator==(const Container&) const = default;
  };

  // batch.kubernetes.io/job-completion-index, -index-failure-count and
  // -index-ignored-failure-count.
  StringMap annotations;
  SharedList<Condition> conditions;
  SharedList<Container> containers;  // Of containerStatuses, then of initContainerStatuses.

  size_t Hash() const { return HashOf(annotations, conditions, containers); }
  bool operator==(const PodProgress&) const = default;
};

}  // namespace skiff::api
