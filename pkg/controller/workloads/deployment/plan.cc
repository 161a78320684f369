#include "pkg/controller/workloads/deployment/plan.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/rollout_limits.h"

namespace skiff::controller::deployment {
namespace {

using Count = std::int64_t;
using Resizes = std::vector<Resize>;

std::int32_t AsSize(Count count) {
  return static_cast<std::int32_t>(std::clamp<Count>(count, 0, INT32_MAX));
}

// Nothing if it is absent or malformed.
std::optional<Count> CountIn(const SetPtr& set, std::string_view annotation) {
  const auto count = ParseNumber<std::uint32_t>(set->annotations.Get(annotation));
  return count ? std::optional<Count>(*count) : std::nullopt;
}

std::vector<SetPtr> ActiveOf(std::vector<SetPtr> sets) {
  std::erase_if(sets, [](const SetPtr& set) { return set->replicas <= 0; });
  return sets;
}

Count TotalSize(const std::vector<SetPtr>& sets) {
  Count total = 0;
  for (const SetPtr& set : sets) total += set->replicas;
  return total;
}

// The status of a set that has just shrunk still counts the pods that are about to go.
Count AvailableIn(const SetPtr& set) { return std::min(set->status.available, set->replicas); }

bool IsObserved(const SetPtr& set) { return set->status.observed_generation >= set->generation; }

Resizes ResizeAll(const std::vector<SetPtr>& sets, std::int32_t size) {
  Resizes resizes;
  for (const SetPtr& set : sets) {
    if (set->replicas != size) resizes.push_back({set, size});
  }
  return resizes;
}

std::vector<SetPtr> Prune(const api::Deployment& deployment, const Sets& sets) {
  std::vector<SetPtr> history = sets.Old();
  std::erase_if(history, [](const SetPtr& set) { return set->meta.terminating(); });
  if (deployment.history_limit < 0 || std::ssize(history) <= deployment.history_limit) return {};
  std::ranges::stable_sort(history, {},
                           [](const SetPtr& set) { return RevisionOf(*set).value_or(0); });
  history.erase(history.end() - deployment.history_limit, history.end());
  std::erase_if(history, [](const SetPtr& set) {
    return set->replicas != 0 || set->status.replicas != 0 || !IsObserved(set);
  });
  return history;
}

// What the set gains if it keeps its part of the whole.
Count ShareOf(const api::Deployment& deployment, const SetPtr& set, Count target) {
  if (target == 0) return -set->replicas;
  Count former = CountIn(set, kMaxReplicas).value_or(0);
  if (former == 0) former = deployment.status.replicas;
  if (former <= 0) return 0;
  const Count product = set->replicas * target;
  return (product / former) + (2 * (product % former) >= former ? 1 : 0) - set->replicas;
}

// So that scaling does not hasten a bad rollout.
Resizes ScaleInProportion(const api::Deployment& deployment, std::vector<SetPtr> active) {
  const Count target =
      deployment.replicas == 0 ? 0 : deployment.replicas + LimitsOf(deployment).surge;
  Count rest = target - TotalSize(active);
  const bool grows = rest > 0;
  if (grows) std::ranges::reverse(active);
  std::ranges::stable_sort(active, std::greater(), &api::ReplicaSet::replicas);
  std::vector<Count> sizes;
  for (const SetPtr& set : active) {
    const Count fair = rest == 0 ? 0 : ShareOf(deployment, set, target);
    const Count share = grows ? std::min(fair, rest) : std::max(fair, rest);
    sizes.push_back(set->replicas + share);
    rest -= share;
  }
  sizes.front() += rest;
  const api::StringMap annotations = SizeAnnotations(deployment);
  Resizes resizes;
  for (size_t i = 0; i < active.size(); ++i) {
    if (sizes[i] != active[i]->replicas || !active[i]->annotations.Includes(annotations)) {
      resizes.push_back({active[i], AsSize(sizes[i])});
    }
  }
  return resizes;
}

Resizes Scale(const api::Deployment& deployment, const Sets& sets) {
  if (sets.all.empty()) return {};
  const std::int32_t wanted = deployment.replicas;
  const std::vector<SetPtr> active = ActiveOf(sets.all);
  const SetPtr fresh = sets.New();
  Resizes resizes;
  if (active.size() <= 1) {
    const SetPtr& idle = fresh ? fresh : sets.all.back();
    resizes = ResizeAll({active.empty() ? idle : active.front()}, wanted);
  } else if (fresh && fresh->replicas == wanted && CountIn(fresh, kDesiredReplicas) == wanted &&
             fresh->status.available == wanted) {
    resizes = ResizeAll(sets.Old(), 0);
  } else if (deployment.rolls()) {
    resizes = ScaleInProportion(deployment, active);
  }
  // Or every later pass would take it for a scaling too, and no rollout would start.
  for (const SetPtr& set : active) {
    if (set->annotations.Has(kDesiredReplicas) && CountIn(set, kDesiredReplicas) != wanted &&
        !std::ranges::contains(resizes, set, &Resize::set)) {
      resizes.push_back({set, set->replicas});
    }
  }
  return resizes;
}

bool IsScaling(const api::Deployment& deployment, const Sets& sets) {
  return std::ranges::any_of(sets.all, [&](const SetPtr& set) {
    return set->replicas > 0 &&
           CountIn(set, kDesiredReplicas).value_or(deployment.replicas) != deployment.replicas;
  });
}

// The size that the surge allows the new set, which has `size` now.
std::int32_t RoomForNew(const api::Deployment& deployment, const Sets& sets, Count size) {
  const Count room = deployment.replicas + LimitsOf(deployment).surge - TotalSize(sets.all);
  return AsSize(std::min<Count>(size + std::max<Count>(room, 0), deployment.replicas));
}

Resizes ShrinkOld(const api::Deployment& deployment, const Sets& sets) {
  const Count least_available = deployment.replicas - LimitsOf(deployment).unavailable;
  const std::vector<SetPtr> old = ActiveOf(sets.Old());
  Count budget = TotalSize(old) + AvailableIn(sets.New()) - least_available;
  Count spare = AvailableIn(sets.New()) - least_available;
  Resizes resizes;
  std::vector<Count> sizes;
  // The ReplicaSet controller deletes unavailable pods first, so these cost no availability.
  for (const SetPtr& set : old) {
    const Count taken = std::max<Count>(std::min(set->replicas - AvailableIn(set), budget), 0);
    budget -= taken;
    spare += AvailableIn(set);
    sizes.push_back(set->replicas - taken);
    if (taken > 0) resizes.push_back({set, AsSize(sizes.back())});
  }
  for (size_t i = 0; i < old.size() && spare > 0; ++i) {
    if (sizes[i] > 0) resizes.push_back({old[i], AsSize(sizes[i] - spare)});
    spare -= sizes[i];
  }
  return resizes;
}

Step RollingStep(const api::Deployment& deployment, const Sets& sets) {
  const SetPtr fresh = sets.New();
  if (!fresh) return {.create = RoomForNew(deployment, sets, 0)};
  Step step{.resizes = ResizeAll({fresh}, RoomForNew(deployment, sets, fresh->replicas))};
  if (step.resizes.empty()) step.resizes = ShrinkOld(deployment, sets);
  if (step.resizes.empty() && IsComplete(deployment, deployment.status)) {
    step.deletions = Prune(deployment, sets);
  }
  return step;
}

Step RecreateStep(const api::Deployment& deployment, const Sets& sets, bool old_pods_remain) {
  const std::vector<SetPtr> old = sets.Old();
  Step step{.resizes = ResizeAll(old, 0)};
  const auto has_pods = [](const SetPtr& set) { return set->status.replicas > 0; };
  if (step.writes() || old_pods_remain || std::ranges::any_of(old, has_pods)) return step;
  if (const SetPtr fresh = sets.New()) {
    step.resizes = ResizeAll({fresh}, deployment.replicas);
  } else {
    step.create = deployment.replicas;
  }
  step.needs_old_pods_gone = step.writes() && !old.empty();
  // A set whose controller has not seen its size may still be making pods.
  if (step.needs_old_pods_gone && !std::ranges::all_of(old, IsObserved)) return {};
  if (IsComplete(deployment, deployment.status)) step.deletions = Prune(deployment, sets);
  return step;
}

Step RollbackStep(const api::Deployment& deployment, const Sets& sets) {
  if (sets.New()) return {.rolls_back = true};
  if (deployment.rolls()) return {.create = RoomForNew(deployment, sets, 0)};
  // Recreate never runs two versions at once.
  return {.create = sets.all.empty() ? deployment.replicas : 0};
}

}  // namespace

Limits LimitsOf(const api::Deployment& deployment) {
  if (!deployment.rolls()) return {};
  Limits limits{.surge = workloads::ResolveLimit(deployment.max_surge, deployment.replicas, true),
                .unavailable = workloads::ResolveLimit(deployment.max_unavailable,
                                                       deployment.replicas, false)};
  if (limits.surge == 0 && limits.unavailable == 0) limits.unavailable = 1;
  limits.unavailable = std::min<Count>(limits.unavailable, deployment.replicas);
  return limits;
}

api::StringMap SizeAnnotations(const api::Deployment& deployment) {
  return {{kDesiredReplicas, StrCat(deployment.replicas)},
          {kMaxReplicas, StrCat(deployment.replicas + LimitsOf(deployment).surge)}};
}

bool IsComplete(const api::Deployment& deployment, const api::DeploymentStatus& status) {
  return status.replicas == deployment.replicas && status.updated == deployment.replicas &&
         status.available == deployment.replicas &&
         status.observed_generation >= deployment.generation;
}

std::optional<std::int64_t> RollbackTarget(const api::Deployment& deployment) {
  return ParseNumber<std::int64_t>(deployment.annotations.Get(kRollbackTo));
}

Step PlanStep(const api::Deployment& deployment, const Sets& sets, bool old_pods_remain) {
  if (deployment.meta.terminating()) return {};
  if (deployment.paused) {
    Step step{.resizes = Scale(deployment, sets)};
    if (RollbackTarget(deployment)) return step;
    step.deletions = Prune(deployment, sets);
    std::erase_if(step.deletions, [&](const SetPtr& set) {
      return std::ranges::contains(step.resizes, set, &Resize::set);
    });
    return step;
  }
  if (RollbackTarget(deployment)) return RollbackStep(deployment, sets);
  if (IsScaling(deployment, sets)) return {.resizes = Scale(deployment, sets)};
  if (!deployment.rolls() && !deployment.recreates()) return {};
  Step step = deployment.rolls() ? RollingStep(deployment, sets)
                                 : RecreateStep(deployment, sets, old_pods_remain);
  step.judges_progress = true;
  return step;
}

}  // namespace skiff::controller::deployment
