#pragma once

// The decisions for one Job: its verdict, and which pods come and go. `pods` are all that it has
// claimed, finished ones too.

#include <map>
#include <unordered_set>

#include "pkg/controller/workloads/claims.h"
#include "pkg/controller/workloads/job/pods.h"

namespace skiff::controller::job {

inline constexpr size_t kMostPodsInAPass = 500;

// The failures since a Job's last success, which delay its next pod. It lives in memory only.
struct Backoff {
  std::int64_t failures = 0;
  Time latest_end;
  std::unordered_set<Symbol> seen;  // The tracked pods that it has taken in, by UID.
};

struct Verdict {
  bool success = false;
  Symbol reason;
  Symbol message;
};

struct Plan {
  // What the status and the pods come to together.
  std::optional<Time> start_time;
  Pods active;
  size_t terminating = 0;
  std::int64_t successes = 0;
  std::int64_t failures = 0;
  IndexSet completed_indexes;
  IndexSet failed_indexes;
  // The failed pods that stay tracked until their index has a new one, since they hold its history.
  std::map<Index, PodPtr> predecessors;
  Backoff backoff;

  std::optional<Verdict> verdict;
  // With a verdict, all active pods, which are still counted. Otherwise the surplus, which is not.
  Pods remove;
  std::vector<NewPod> create;
  bool adjusts = false;                     // It has no verdict, and is not being deleted.
  std::string_view action = "reconciling";  // For the metrics.
  std::optional<Time> revisit;
};

workloads::Claim PlanClaim(const api::Job& job, const api::Pod& pod);

// `backoff` is that of the last plan.
Plan PlanPass(const api::Job& job, const Pods& pods, const Backoff& backoff, Time now);

// The UIDs in either list.
std::unordered_set<Symbol> ListedIn(const api::JobStatus& status);

}  // namespace skiff::controller::job
