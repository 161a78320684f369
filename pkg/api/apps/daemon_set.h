#pragma once

#include "pkg/api/apps/controller_revision.h"
#include "pkg/api/int_or_string.h"
#include "pkg/api/pod.h"
#include "pkg/api/replica_set.h"

namespace skiff::api {

struct DaemonSetStatus {
  std::int64_t observed_generation = 0;
  std::int32_t desired = 0;
  std::int32_t scheduled = 0;
  std::int32_t misscheduled = 0;
  std::int32_t ready = 0;
  std::int32_t available = 0;
  std::int32_t unavailable = 0;
  std::int32_t updated = 0;
  std::optional<std::int32_t> collision_count;
  std::vector<ReplicaCondition> conditions;

  static void Describe(auto& f, auto& status) {
    f.Required(1, "currentNumberScheduled", status.scheduled);
    f.Required(2, "numberMisscheduled", status.misscheduled);
    f.Required(3, "desiredNumberScheduled", status.desired);
    f.Required(4, "numberReady", status.ready);
    f.Field(5, "observedGeneration", status.observed_generation);
    f.Field(6, "updatedNumberScheduled", status.updated);
    f.Field(7, "numberAvailable", status.available);
    f.Field(8, "numberUnavailable", status.unavailable);
    f.Field(9, "collisionCount", status.collision_count);
    f.Field(10, "conditions", status.conditions);
  }
  bool operator==(const DaemonSetStatus&) const = default;
};

// What a template says about the nodes that its pods may run on.
struct Placement {
  // Its requirements may also have the operators Gt and Lt.
  struct Term {
    std::vector<LabelRequirement> labels;
    std::vector<LabelRequirement> fields;

    static void Describe(auto& f, auto& term) {
      f.Field(1, "matchExpressions", term.labels);
      f.Field(2, "matchFields", term.fields);
    }
    bool operator==(const Term&) const = default;
  };

  Symbol node_name;
  StringMap node_selector;
  std::optional<std::vector<Term>> required_terms;
  std::vector<Toleration> tolerations;
  bool host_network = false;

  static void Describe(auto& f, auto& spec) {
    f.Field(7, "nodeSelector", spec.node_selector);
    f.Field(10, "nodeName", spec.node_name);
    f.Field(11, "hostNetwork", spec.host_network);
    f.Nested(18, "affinity", [&](auto& affinity) {
      affinity.Nested(1, "nodeAffinity", [&](auto& node) {
        node.Nested(1, "requiredDuringSchedulingIgnoredDuringExecution", [&](auto& required) {
          required.Field(1, "nodeSelectorTerms", spec.required_terms.emplace());
        });
      });
    });
    f.Field(22, "tolerations", spec.tolerations);
  }
  bool operator==(const Placement&) const = default;
};

struct DaemonSet : RevisionedWorkload {
  static inline const Resource kResource{
      .group = "apps", .version = "v1", .plural = "daemonsets", .kind = "DaemonSet"};
  static constexpr Numbers kNumbers = Numbers::kExact;

  Placement placement;
  IntOrString max_unavailable;
  IntOrString max_surge;
  DaemonSetStatus status;

  static void Describe(auto& f, auto& set) {
    DescribeMetadata(f, set);
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "selector", set.selector);
      spec.Nested(2, "template", [&](auto& pod) { pod.Field(2, "spec", set.placement); });
      spec.Nested(3, "updateStrategy", [&](auto& strategy) {
        strategy.Field(1, "type", set.strategy);
        strategy.Nested(2, "rollingUpdate", [&](auto& rolling) {
          rolling.Field(1, "maxUnavailable", set.max_unavailable);
          rolling.Field(2, "maxSurge", set.max_surge);
        });
      });
      spec.Field(4, "minReadySeconds", set.min_ready_seconds);
      spec.Field(6, "revisionHistoryLimit", set.history_limit);
    });
    f.Field(3, "status", set.status);
  }
  bool operator==(const DaemonSet&) const = default;
};

template <>
const ObjectType& TypeOf<DaemonSet>();

}  // namespace skiff::api
