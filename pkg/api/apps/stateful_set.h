#pragma once

#include "pkg/api/apps/controller_revision.h"
#include "pkg/api/replica_set.h"

namespace skiff::api {

struct StatefulSetStatus {
  std::int64_t observed_generation = 0;
  std::int32_t replicas = 0;
  std::int32_t ready = 0;
  std::int32_t available = 0;
  std::int32_t current = 0;
  std::int32_t updated = 0;
  Symbol current_revision;
  Symbol update_revision;
  std::optional<std::int32_t> collision_count;
  std::vector<ReplicaCondition> conditions;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "observedGeneration", status.observed_generation);
    f.Required(2, "replicas", status.replicas);
    f.Field(3, "readyReplicas", status.ready);
    f.Field(4, "currentReplicas", status.current);
    f.Field(5, "updatedReplicas", status.updated);
    f.Field(6, "currentRevision", status.current_revision);
    f.Field(7, "updateRevision", status.update_revision);
    f.Field(9, "collisionCount", status.collision_count);
    f.Field(10, "conditions", status.conditions);
    f.Required(11, "availableReplicas", status.available);
  }
  bool operator==(const StatefulSetStatus&) const = default;
};

struct ClaimTemplate {
  Symbol name;

  static void Describe(auto& f, auto& claim) {
    f.Nested(1, "metadata", [&](auto& meta) { meta.Field(1, "name", claim.name); });
  }
  bool operator==(const ClaimTemplate&) const = default;
};

struct StatefulSet : RevisionedWorkload {
  static inline const Resource kResource{
      .group = "apps", .version = "v1", .plural = "statefulsets", .kind = "StatefulSet"};
  static constexpr Numbers kNumbers = Numbers::kRounded;

  std::int32_t replicas = 1;
  std::int32_t first_ordinal = 0;
  std::optional<std::int32_t> partition;  // Nothing without `rollingUpdate`.
  Symbol service_name;
  Symbol pod_management;
  Symbol when_deleted;
  Symbol when_scaled;
  std::vector<ClaimTemplate> claim_templates;
  StatefulSetStatus status;

  static void Describe(auto& f, auto& set) {
    DescribeMetadata(f, set);
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "replicas", set.replicas);
      spec.Field(2, "selector", set.selector);
      spec.Field(4, "volumeClaimTemplates", set.claim_templates);
      spec.Field(5, "serviceName", set.service_name);
      spec.Field(6, "podManagementPolicy", set.pod_management);
      spec.Nested(7, "updateStrategy", [&](auto& strategy) {
        strategy.Field(1, "type", set.strategy);
        strategy.Nested(2, "rollingUpdate", [&](auto& rolling) {
          rolling.Field(1, "partition", set.partition.emplace());
        });
      });
      spec.Field(8, "revisionHistoryLimit", set.history_limit);
      spec.Field(9, "minReadySeconds", set.min_ready_seconds);
      spec.Nested(10, "persistentVolumeClaimRetentionPolicy", [&](auto& retention) {
        retention.Field(1, "whenDeleted", set.when_deleted);
        retention.Field(2, "whenScaled", set.when_scaled);
      });
      spec.Nested(11, "ordinals",
                  [&](auto& ordinals) { ordinals.Field(1, "start", set.first_ordinal); });
    });
    f.Field(3, "status", set.status);
  }

  bool parallel() const { return pod_management == "Parallel"; }
  bool claims_go_with_set() const { return when_deleted == "Delete"; }
  bool claims_go_with_surplus() const { return when_scaled == "Delete"; }
  bool operator==(const StatefulSet&) const = default;
};

template <>
const ObjectType& TypeOf<StatefulSet>();

}  // namespace skiff::api
