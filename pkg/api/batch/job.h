#pragma once

#include "pkg/api/workload.h"

namespace skiff::api {

struct JobCondition {
  Symbol type;
  Symbol status;
  Symbol reason;
  Symbol message;
  std::optional<Time> probe_time;
  std::optional<Time> transition_time;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(3, "lastProbeTime", condition.probe_time);
    f.Field(4, "lastTransitionTime", condition.transition_time);
    f.Field(5, "reason", condition.reason);
    f.Field(6, "message", condition.message);
  }
  bool operator==(const JobCondition&) const = default;
};

// The UIDs of pods that have ended, and are not yet in the counters.
struct UncountedPods {
  std::vector<Symbol> succeeded;
  std::vector<Symbol> failed;

  static void Describe(auto& f, auto& pods) {
    f.Field(1, "succeeded", pods.succeeded);
    f.Field(2, "failed", pods.failed);
  }
  size_t size() const { return succeeded.size() + failed.size(); }
  bool operator==(const UncountedPods&) const = default;
};

struct JobStatus {
  std::vector<JobCondition> conditions;
  std::optional<Time> start_time;
  std::optional<Time> completion_time;
  std::int32_t active = 0;
  std::int32_t succeeded = 0;
  std::int32_t failed = 0;
  std::optional<std::int32_t> ready;
  std::optional<std::int32_t> terminating;
  Symbol completed_indexes;
  std::optional<Symbol> failed_indexes;
  UncountedPods uncounted;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "conditions", status.conditions);
    f.Field(2, "startTime", status.start_time);
    f.Field(3, "completionTime", status.completion_time);
    f.Field(4, "active", status.active);
    f.Field(5, "succeeded", status.succeeded);
    f.Field(6, "failed", status.failed);
    f.Field(7, "completedIndexes", status.completed_indexes);
    f.Required(8, "uncountedTerminatedPods", status.uncounted);
    f.Field(9, "ready", status.ready);
    f.Field(10, "failedIndexes", status.failed_indexes);
    f.Field(11, "terminating", status.terminating);
  }

  // The condition of that type, if it is True.
  const JobCondition* Holding(std::string_view type) const {
    for (const JobCondition& condition : conditions) {
      if (condition.type == type && condition.status == "True") return &condition;
    }
    return nullptr;
  }
  // Complete or Failed. Null until the Job has finished.
  const JobCondition* ending() const {
    const JobCondition* complete = Holding("Complete");
    return complete != nullptr ? complete : Holding("Failed");
  }
  bool operator==(const JobStatus&) const = default;
};

struct ExitCodePattern {
  std::optional<Symbol> container;
  Symbol op;  // In or NotIn.
  std::vector<std::int32_t> values;

  static void Describe(auto& f, auto& pattern) {
    f.Field(1, "containerName", pattern.container);
    f.Field(2, "operator", pattern.op);
    f.Field(3, "values", pattern.values);
  }
  bool operator==(const ExitCodePattern&) const = default;
};

struct PodConditionPattern {
  Symbol type;
  Symbol status;

  static void Describe(auto& f, auto& pattern) {
    f.Field(1, "type", pattern.type);
    f.Field(2, "status", pattern.status);
  }
  bool operator==(const PodConditionPattern&) const = default;
};

struct PodFailureRule {
  Symbol action;
  std::optional<ExitCodePattern> on_exit_codes;
  std::vector<PodConditionPattern> on_conditions;

  static void Describe(auto& f, auto& rule) {
    f.Field(1, "action", rule.action);
    f.Field(2, "onExitCodes", rule.on_exit_codes);
    f.Field(3, "onPodConditions", rule.on_conditions);
  }
  bool operator==(const PodFailureRule&) const = default;
};

struct PodFailurePolicy {
  std::vector<PodFailureRule> rules;

  static void Describe(auto& f, auto& policy) { f.Field(1, "rules", policy.rules); }
  bool operator==(const PodFailurePolicy&) const = default;
};

struct SuccessRule {
  std::optional<Symbol> indexes;
  std::optional<std::int32_t> count;

  static void Describe(auto& f, auto& rule) {
    f.Field(1, "succeededIndexes", rule.indexes);
    f.Field(2, "succeededCount", rule.count);
  }
  bool operator==(const SuccessRule&) const = default;
};

struct Job : Workload {
  static inline const Resource kResource{
      .group = "batch", .version = "v1", .plural = "jobs", .kind = "Job"};

  std::int32_t parallelism = 1;
  std::int32_t backoff_limit = 6;
  std::optional<std::int32_t> completions;
  std::optional<std::int32_t> backoff_limit_per_index;
  std::optional<std::int32_t> max_failed_indexes;
  std::optional<std::int32_t> ttl_seconds;
  std::optional<std::int64_t> deadline_seconds;
  std::optional<PodFailurePolicy> failure_policy;
  std::vector<SuccessRule> success_rules;
  Symbol completion_mode;
  Symbol replacement_policy;
  Symbol managed_by;
  Symbol restart_policy;  // The template's.
  bool suspend = false;
  JobStatus status;

  static void Describe(auto& f, auto& job) {
    DescribeMetadata(f, job);
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "parallelism", job.parallelism);
      spec.Field(2, "completions", job.completions);
      spec.Field(3, "activeDeadlineSeconds", job.deadline_seconds);
      spec.Field(4, "selector", job.selector);
      spec.Nested(6, "template", [&](auto& pod) {
        pod.Nested(2, "spec",
                   [&](auto& inner) { inner.Field(3, "restartPolicy", job.restart_policy); });
      });
      spec.Field(7, "backoffLimit", job.backoff_limit);
      spec.Field(8, "ttlSecondsAfterFinished", job.ttl_seconds);
      spec.Field(9, "completionMode", job.completion_mode);
      spec.Field(10, "suspend", job.suspend);
      spec.Field(11, "podFailurePolicy", job.failure_policy);
      spec.Field(12, "backoffLimitPerIndex", job.backoff_limit_per_index);
      spec.Field(13, "maxFailedIndexes", job.max_failed_indexes);
      spec.Field(14, "podReplacementPolicy", job.replacement_policy);
      spec.Field(15, "managedBy", job.managed_by);
      spec.Nested(16, "successPolicy",
                  [&](auto& policy) { policy.Field(1, "rules", job.success_rules); });
    });
    f.Field(3, "status", job.status);
  }

  bool indexed() const { return completion_mode == "Indexed"; }
  bool finished() const { return status.ending() != nullptr; }
  // Another controller runs it.
  bool foreign() const {
    return !managed_by.empty() && managed_by != "kubernetes.io/job-controller";
  }
  bool operator==(const Job&) const = default;
};

}  // namespace skiff::api
