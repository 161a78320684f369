#pragma once

// What one pod means to its Job, and what a new one is given.

#include <optional>
#include <string>

#include "pkg/api/batch/job.h"
#include "pkg/base/json_value.h"
#include "pkg/controller/workloads/job/index_set.h"
#include "pkg/controller/workloads/pod_states.h"

namespace skiff::controller::job {

using workloads::PodPtr;
using workloads::Pods;

// Keeps a pod until its Job's status has its outcome. To let go of a pod is to remove it.
inline constexpr std::string_view kFinalizer = "batch.kubernetes.io/job-tracking";

inline bool IsTracked(const api::Pod& pod) { return pod.meta.HasFinalizer(kFinalizer); }
inline bool HasSucceeded(const api::Pod& pod) { return pod.phase == "Succeeded"; }

// Whether it waits for the outcome of a terminating pod. Others take that for a failure at once.
inline bool IsPatient(const api::Job& job) {
  return job.replacement_policy == "Failed" || job.failure_policy;
}

inline bool HasFailed(const api::Job& job, const api::Pod& pod) {
  return pod.finished() ? !HasSucceeded(pod) : pod.meta.terminating() && !IsPatient(job);
}

// Nothing unless the Job is indexed, and has the pod's index.
std::optional<Index> IndexOf(const api::Job& job, const api::Pod& pod);

// When it stopped running, as well as can be told.
Time EndOf(const api::Pod& pod);

struct RuleMatch {
  Symbol action;        // Empty where no rule matches.
  std::string message;  // For FailJob.
};

// By the first rule of the failure policy that matches.
RuleMatch MatchFailureRule(const api::Job& job, const api::Pod& pod);

// The failures of an index so far, which each of its pods carries.
struct History {
  std::int64_t counted = 0;
  std::int64_t ignored = 0;

  std::int64_t total() const { return counted + ignored; }
  bool operator==(const History&) const = default;
};

History HistoryOf(const api::Pod& pod);

struct NewPod {
  std::optional<Index> index;
  std::optional<History> history;

  bool operator==(const NewPod&) const = default;
};

// Gives a pod from the Job's template its finalizer, index and history.
Json Equip(JsonValue pod, const api::Job& job, const NewPod& plan);

}  // namespace skiff::controller::job
