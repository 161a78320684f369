#pragma once

#include "pkg/controller/workloads/job/plan.h"
#include "pkg/metrics/registry.h"

namespace skiff::controller::job {

// The reference's job_controller_* series. Thread-safe.
class Metrics {
 public:
  explicit Metrics(metrics::Registry& registry) : registry_(registry) {}

  void NotePass(const api::Job& job, std::string_view action, bool ok, Duration took) {
    const metrics::Labels labels{{"action", std::string(action)},
                                 {"completion_mode", ModeOf(job)},
                                 {"result", ok ? "success" : "error"}};
    Add({"job_controller_job_syncs_total", "Passes over Jobs."}, labels);
    registry_
        .GetHistogram({"job_controller_job_sync_duration_seconds", "Time of a pass over a Job."},
                      metrics::ExponentialBuckets(0.004, 2, 15), labels)
        .Observe(ToSeconds(took));
  }

  void NoteCreation(const api::Job& job, const Plan& plan, bool ok) {
    const char* reason = "new";
    if (plan.failures > 0 && job.replacement_policy == "Failed") {
      reason = "recreate_failed";
    } else if (plan.failures > 0 || plan.terminating > 0) {
      reason = "recreate_terminating_or_failed";
    }
    Add({"job_controller_job_pods_creation_total", "Attempts to create a Job's pod."},
        {{"reason", reason}, {"status", Word(ok)}});
  }

  void NoteRuleAction(const Symbol& action) {
    Add({"job_controller_pod_failures_handled_by_failure_policy_total",
         "Failed pods that matched a rule of their Job's failure policy."},
        {{"action", action.str()}});
  }

  // `job` is the one from before the write.
  void NoteStored(const api::Job& job, const api::JobStatus& status) {
    const auto count = [&](const std::optional<Symbol>& indexes) {
      return IndexSet::Parse(indexes.value_or(Symbol()), job.completions.value_or(0)).size();
    };
    const Index completed = count(status.completed_indexes) - count(job.status.completed_indexes);
    const auto note = [&](bool success, std::int32_t pods, Index indexes) {
      Add({"job_controller_job_pods_finished_total", "Pods that Jobs have counted."},
          {{"completion_mode", ModeOf(job)}, {"result", Word(success)}}, pods);
      Add({"job_controller_job_finished_indexes_total", "Indexes that have completed or failed."},
          {{"backoffLimit", job.backoff_limit_per_index ? "perIndex" : "global"},
           {"status", Word(success)}},
          indexes);
    };
    note(true, job.indexed() ? completed : status.succeeded - job.status.succeeded, completed);
    note(false, status.failed - job.status.failed,
         count(status.failed_indexes) - count(job.status.failed_indexes));
    if (const api::JobCondition* ending = status.ending()) {
      Add({"job_controller_jobs_finished_total", "Jobs that have finished."},
          {{"completion_mode", ModeOf(job)},
           {"reason", ending->reason.str()},
           {"result", Word(ending->type == "Complete")}});
    }
  }

  void NotePodChange(const api::Pod* before, const api::Pod* after) {
    const auto waits = [](const api::Pod* pod) {
      return pod && IsTracked(*pod) && pod->finished();
    };
    if (waits(before) == waits(after)) return;
    Add({"job_controller_terminated_pods_tracking_finalizer_total",
         "Pods that begin, or cease, to be finished and still have the tracking finalizer."},
        {{"event", waits(after) ? "add" : "delete"}});
  }

  void NoteForeign(const api::Job& job) {
    Add({"job_controller_jobs_by_external_controller_total", "Jobs that another controller runs."},
        {{"controller_name", job.managed_by.str()}});
  }

 private:
  static const char* ModeOf(const api::Job& job) {
    return job.indexed() ? "Indexed" : "NonIndexed";
  }
  static const char* Word(bool success) { return success ? "succeeded" : "failed"; }

  void Add(const metrics::Family& family, const metrics::Labels& labels, std::int32_t amount = 1) {
    if (amount > 0) registry_.GetCounter(family, labels).Increment(amount);
  }

  metrics::Registry& registry_;
};

}  // namespace skiff::controller::job
