#pragma once

#include <optional>
#include <set>
#include <vector>

#include "pkg/api/pod.h"
#include "pkg/api/policy/disruption_budget.h"
#include "pkg/base/status.h"

namespace skiff::controller::disruption {

using Budget = api::PodDisruptionBudget;
using Pods = std::vector<api::Ptr<api::Pod>>;

// How long a granted eviction, or a DisruptionTarget, may wait for its deletion.
inline constexpr Duration kDeletionPatience = 2min;

// Whether it expects the total scale of its pods' controllers, and not just the pods that exist.
bool UsesTotalScale(const Budget& budget);

// The pods whose eviction was granted too long ago, and which the cache still shows undeleted.
Pods OverduePods(const Budget& budget, const Pods& selected, Time now);

struct Facts {
  Pods selected;
  std::int64_t total_scale = 0;
  std::set<Symbol> not_deleted;  // The overdue pods that a live read has confirmed.
};

Result<api::BudgetStatus> PlanStatus(const Budget& budget, const Facts& facts, Time now);
// Allows nothing, and leaves the other figures.
api::BudgetStatus FailClosed(const Budget& budget, const Status& cause, Time now);

// Until the next entry of disruptedPods needs a look.
std::optional<Duration> UntilNextExpiry(const api::BudgetStatus& status, Time now);

// Nothing where the pod's DisruptionTarget will never be stale, and 0 where it is.
std::optional<Duration> UntilTargetIsStale(const api::Pod& pod, Time now);

}  // namespace skiff::controller::disruption
