#pragma once

#include "pkg/api/int_or_string.h"
#include "pkg/api/template_fingerprint.h"
#include "pkg/api/workload.h"

namespace skiff::api {

struct DeploymentCondition {
  Symbol type;
  Symbol status;
  Symbol reason;
  Symbol message;
  std::optional<Time> update_time;
  std::optional<Time> transition_time;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(4, "reason", condition.reason);
    f.Field(5, "message", condition.message);
    f.Field(6, "lastUpdateTime", condition.update_time);
    f.Field(7, "lastTransitionTime", condition.transition_time);
  }
  bool operator==(const DeploymentCondition&) const = default;
};

struct DeploymentStatus {
  std::int64_t observed_generation = 0;
  std::int32_t replicas = 0;
  std::int32_t updated = 0;
  std::int32_t ready = 0;
  std::int32_t available = 0;
  std::int32_t unavailable = 0;
  std::optional<std::int32_t> collision_count;
  std::vector<DeploymentCondition> conditions;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "observedGeneration", status.observed_generation);
    f.Field(2, "replicas", status.replicas);
    f.Field(3, "updatedReplicas", status.updated);
    f.Field(4, "availableReplicas", status.available);
    f.Field(5, "unavailableReplicas", status.unavailable);
    f.Field(6, "conditions", status.conditions);
    f.Field(7, "readyReplicas", status.ready);
    f.Field(8, "collisionCount", status.collision_count);
  }
  bool operator==(const DeploymentStatus&) const = default;
};

struct Deployment : Workload {
  static inline const Resource kResource{
      .group = "apps", .version = "v1", .plural = "deployments", .kind = "Deployment"};
  // As a limit of the history or as a deadline.
  static constexpr std::int32_t kNone = INT32_MAX;

  std::int32_t replicas = 1;
  std::int32_t history_limit = kNone;
  std::int32_t deadline_seconds = kNone;
  bool paused = false;
  Symbol strategy;
  IntOrString max_surge;
  IntOrString max_unavailable;
  TemplateFingerprint fingerprint;
  DeploymentStatus status;

  static void Describe(auto& f, auto& deployment) {
    DescribeMetadata(f, deployment);
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "replicas", deployment.replicas);
      spec.Field(2, "selector", deployment.selector);
      spec.Field(3, "template", deployment.fingerprint);
      spec.Nested(4, "strategy", [&](auto& strategy) {
        strategy.Field(1, "type", deployment.strategy);
        strategy.Nested(2, "rollingUpdate", [&](auto& rolling) {
          rolling.Field(1, "maxUnavailable", deployment.max_unavailable);
          rolling.Field(2, "maxSurge", deployment.max_surge);
        });
      });
      spec.Field(5, "minReadySeconds", deployment.min_ready_seconds);
      spec.Field(6, "revisionHistoryLimit", deployment.history_limit);
      spec.Field(7, "paused", deployment.paused);
      spec.Field(9, "progressDeadlineSeconds", deployment.deadline_seconds);
    });
    f.Field(3, "status", deployment.status);
  }

  bool rolls() const { return strategy == "RollingUpdate"; }
  bool recreates() const { return strategy == "Recreate"; }
  bool operator==(const Deployment&) const = default;
};

}  // namespace skiff::api
