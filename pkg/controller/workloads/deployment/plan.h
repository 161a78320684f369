#pragma once

// What one pass does to a Deployment's ReplicaSets.

#include <optional>
#include <vector>

#include "pkg/controller/workloads/deployment/sets.h"

namespace skiff::controller::deployment {

// maxSurge and maxUnavailable as numbers of pods.
struct Limits {
  std::int64_t surge = 0;
  std::int64_t unavailable = 0;
};
Limits LimitsOf(const api::Deployment& deployment);

// What a set records of the Deployment's size, each time that its own is written.
api::StringMap SizeAnnotations(const api::Deployment& deployment);

// Whether that status shows the rollout of the present generation as finished.
bool IsComplete(const api::Deployment& deployment, const api::DeploymentStatus& status);

// The revision that the deprecated annotation asks for.
std::optional<std::int64_t> RollbackTarget(const api::Deployment& deployment);

struct Resize {
  SetPtr set;
  std::int32_t size = 0;  // May be the present one, to correct the annotations.
};

struct Step {
  std::optional<std::int32_t> create;  // The new set, with that size. Then plan again.
  std::vector<Resize> resizes;         // In order.
  std::vector<SetPtr> deletions;
  bool rolls_back = false;
  bool needs_old_pods_gone = false;  // Ask the server, before any of this.
  bool judges_progress = false;

  bool writes() const { return create || !resizes.empty() || !deletions.empty() || rolls_back; }
};

// `old_pods_remain`: an old set controls a pod that has not finished. Only Recreate asks.
Step PlanStep(const api::Deployment& deployment, const Sets& sets, bool old_pods_remain);

}  // namespace skiff::controller::deployment
