#pragma once

// A Job's status. An outcome must be there before its pod can vanish, and count once whichever
// write is the last before a crash. So a pod is first listed, then let go, and then counted.

#include <functional>

#include "pkg/controller/workloads/job/plan.h"

namespace skiff::controller::job {

// What came of a plan's creations and deletions.
struct Effects {
  size_t created = 0;
  std::unordered_set<Symbol> removed;  // By UID.
};

struct Counting {
  api::JobStatus status;  // Must be stored before any pod is let go.
  Pods let_go;
  std::vector<Symbol> rule_actions;  // Of the failure rules that those matched.
  // What the Job finishes with, once those pods are counted.
  std::optional<Verdict> ending;
  // Whether it would be wrong for good if the pods were out of date.
  bool irrevocable = false;
};

Counting PlanCounting(const api::Job& job, const Pods& pods, const Plan& plan,
                      const Effects& effects, Time now);

// Moves the listed pods that are no longer `tracked` to the counters.
void CountListed(const api::Job& job, const std::function<bool(const Symbol& uid)>& tracked,
                 api::JobStatus& status);

void Finish(const api::Job& job, const Verdict& verdict, Time now, api::JobStatus& status);

}  // namespace skiff::controller::job
