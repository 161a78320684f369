#pragma once

#include "pkg/api/template_fingerprint.h"
#include "pkg/api/workload.h"

namespace skiff::api {

inline constexpr std::string_view kReplicaFailure = "ReplicaFailure";

struct ReplicaCondition {
  Symbol type;
  Symbol status;
  Symbol reason;
  Symbol message;
  std::optional<Time> transition_time;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(3, "lastTransitionTime", condition.transition_time);
    f.Field(4, "reason", condition.reason);
    f.Field(5, "message", condition.message);
  }
  bool operator==(const ReplicaCondition&) const = default;
};

struct ReplicaStatus {
  std::int32_t replicas = 0;
  std::int32_t fully_labeled = 0;
  std::int32_t ready = 0;
  std::int32_t available = 0;
  std::int64_t observed_generation = 0;
  std::vector<ReplicaCondition> conditions;

  static void Describe(auto& f, auto& status) {
    f.Required(1, "replicas", status.replicas);
    f.Field(2, "fullyLabeledReplicas", status.fully_labeled);
    f.Field(3, "observedGeneration", status.observed_generation);
    f.Field(4, "readyReplicas", status.ready);
    f.Field(5, "availableReplicas", status.available);
    f.Field(6, "conditions", status.conditions);
  }
  bool operator==(const ReplicaStatus&) const = default;
};

// What a ReplicaSet and a ReplicationController have in common.
struct Replicated : Workload {
  std::int32_t replicas = 1;
  StringMap template_labels;
  ReplicaStatus status;

  static void DescribeWith(auto& f, auto& owner, const auto& describe_rest_of_spec) {
    DescribeMetadata(f, owner);
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "replicas", owner.replicas);
      spec.Field(4, "minReadySeconds", owner.min_ready_seconds);
      spec.Nested(3, "template", [&](auto& pod) {
        pod.Nested(1, "metadata",
                   [&](auto& meta) { meta.Field(11, "labels", owner.template_labels); });
      });
      describe_rest_of_spec(spec);
    });
    f.Field(3, "status", owner.status);
  }
  bool operator==(const Replicated&) const = default;
};

struct ReplicaSet : Replicated {
  static inline const Resource kResource{
      .group = "apps", .version = "v1", .plural = "replicasets", .kind = "ReplicaSet"};

  TemplateFingerprint fingerprint;

  static void Describe(auto& f, auto& set) {
    DescribeWith(f, set, [&](auto& spec) {
      spec.Field(2, "selector", set.selector);
      spec.Field(3, "template", set.fingerprint);
    });
  }
  bool operator==(const ReplicaSet&) const = default;
};

struct ReplicationController : Replicated {
  static inline const Resource kResource{
      .version = "v1", .plural = "replicationcontrollers", .kind = "ReplicationController"};

  static void Describe(auto& f, auto& owner) {
    DescribeWith(f, owner, [&](auto& spec) { spec.Field(2, "selector", owner.selector.pairs); });
  }
  bool operator==(const ReplicationController&) const = default;
};

}  // namespace skiff::api
