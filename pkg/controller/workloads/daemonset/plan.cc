#include "pkg/controller/workloads/daemonset/plan.h"

#include <algorithm>
#include <tuple>

#include "pkg/controller/workloads/rollout_limits.h"

namespace skiff::controller::daemonset {
namespace {

using revisioned::RevisionPtr;
using revisioned::Revisions;
using workloads::PodPtr;
using workloads::Pods;

bool RanksBefore(const PodPtr& a, const PodPtr& b) {
  const auto rank = [](const api::Pod& pod) {
    return std::tuple(pod.node_name.empty(), pod.creation_time, pod.meta.name.view());
  };
  return rank(*a) < rank(*b);
}

class Examination {
 public:
  Examination(const api::DaemonSet& set, const Symbol& hash, Site site, Time now)
      : set_(set),
        hash_(hash),
        site_(std::move(site)),
        now_(now),
        wanted_(site_.fit == Fit::kWanted),
        surges_(set.rolls() && workloads::ResolveLimit(set.max_surge, 1, true) > 0) {
    std::erase_if(site_.pods,
                  [](const PodPtr& pod) { return pod->meta.terminating() && pod->finished(); });
    std::ranges::sort(site_.pods, RanksBefore);
    for (const PodPtr& pod : site_.pods) {
      if (!pod->meta.terminating()) staying_.push_back(pod);
    }
  }

  Finding Run() && {
    if (site_.fit == Fit::kMissing) {
      // Bound ones are left to the pod garbage collector.
      for (const PodPtr& pod : staying_) {
        if (pod->node_name.empty()) Add(kThin, Cause::kNodeUnfit, pod);
      }
    } else if (wanted_ || !site_.pods.empty()) {
      finding_.expires = workloads::UntilNextAvailable(site_.pods, set_.min_ready_seconds, now_);
      Count();
      Tend();
      // A percentage of no nodes is no surge, and only the census knows their number.
      if (set_.rolls()) UpdateWithoutSurge();
      if (surges_) UpdateWithSurge();
    }
    return std::move(finding_);
  }

 private:
  void Add(Turn turn, Cause cause, PodPtr pod = nullptr) {
    finding_.steps.push_back({turn, cause, site_.node, std::move(pod)});
  }

  bool IsAvailable(const PodPtr& pod) const {
    return workloads::IsAvailable(*pod, set_.min_ready_seconds, now_);
  }
  bool HasHash(const PodPtr& pod) const {
    return !hash_.empty() && pod->labels.Get(api::kRevisionHashLabel) == hash_;
  }
  bool IsNew(const PodPtr& pod) const {
    if (HasHash(pod)) return true;
    const Symbol generation = TemplateGeneration(set_);
    return !generation.empty() && pod->labels.Get(kGenerationLabel) == generation;
  }

  void Count() {
    Marks& marks = finding_.marks;
    marks[wanted_ ? kDesired : kMisscheduled] = true;
    if (!wanted_ || site_.pods.empty()) return;
    const PodPtr& pod = site_.pods.front();
    marks[kScheduled] = true;
    marks[kReady] = workloads::IsReady(*pod);
    marks[kAvailable] = IsAvailable(pod);
    marks[kUpdated] = IsNew(pod);
  }

  void Tend() {
    if (site_.fit == Fit::kExcluded) {
      for (const PodPtr& pod : staying_) Add(kThin, Cause::kNodeUnfit, pod);
      return;
    }
    const bool failed_pod_waits = DropFinished();
    // Without surge all share the first place.
    PodPtr kept;
    PodPtr kept_without_hash;
    for (const PodPtr& pod : staying_) {
      if (pod->finished()) continue;
      PodPtr& place = surges_ && !HasHash(pod) ? kept_without_hash : kept;
      if (place) {
        Add(kThin, Cause::kSurplus, pod);
      } else {
        place = pod;
      }
    }
    if (kept && kept_without_hash &&
        (!workloads::IsReady(*kept_without_hash) || IsAvailable(kept))) {
      Add(kThin, Cause::kReplaced, kept_without_hash);
    }
    const bool vacant =
        surges_ ? !kept && !kept_without_hash && !failed_pod_waits : site_.pods.empty();
    if (wanted_ && vacant) Add(kFill, Cause::kNoPod);
  }

  // Returns whether a failed one has to stay for now.
  bool DropFinished() {
    bool may_kill = site_.back_off <= 0s;
    bool waits = false;
    for (const PodPtr& pod : staying_) {
      if (pod->phase == "Succeeded") Add(kThin, Cause::kSucceeded, pod);
      if (pod->phase != "Failed") continue;
      if (std::exchange(may_kill, false)) {
        Add(kThin, Cause::kFailed, pod);
      } else {
        waits = true;
      }
    }
    if (waits && site_.back_off > 0s) {
      finding_.expires = std::min(site_.back_off, finding_.expires.value_or(site_.back_off));
    }
    return waits;
  }

  void UpdateWithoutSurge() {
    const bool alone = staying_.size() == 1;
    const bool serves = alone && IsAvailable(staying_[0]);
    finding_.marks[kDown] = !serves;
    if (alone && !IsNew(staying_[0])) {
      Add(serves ? kDropCandidate : kDropBroken, Cause::kOutdated, staying_[0]);
    }
  }

  void UpdateWithSurge() {
    Marks& marks = finding_.marks;
    PodPtr old_pod;
    PodPtr new_pod;
    for (const PodPtr& pod : staying_) {
      if (std::exchange(IsNew(pod) ? new_pod : old_pod, pod)) marks[kSurging] = true;
    }
    if (marks[kSurging] || staying_.empty()) return;
    const bool serves = IsAvailable(old_pod ? old_pod : new_pod);
    marks[kServing] = serves;
    if (!old_pod) return;
    if (new_pod && IsAvailable(new_pod)) {
      Add(kSurgeThin, Cause::kReplaced, old_pod);
    } else if (new_pod) {
      marks[kSurging] = true;
    } else if (wanted_) {
      Add(serves ? kSurgeCandidate : kSurgeFill, Cause::kOutdated);
    } else {
      Add(serves ? kLeave : kSurgeThin, Cause::kNodeUnfit, old_pod);
    }
  }

  const api::DaemonSet& set_;
  const Symbol& hash_;
  Site site_;  // With its pods ranked.
  const Time now_;
  const bool wanted_;
  const bool surges_;
  Pods staying_;  // Those that are not terminating.
  Finding finding_;
};

}  // namespace

Finding Examine(const api::DaemonSet& set, const Symbol& hash, Site site, Time now) {
  return Examination(set, hash, std::move(site), now).Run();
}

void Census::Enter(const Symbol& node, Marks former, const Finding& finding) {
  for (size_t mark = 0; mark < kMarkCount; ++mark) {
    totals_.at(mark) += (finding.marks[mark] ? 1 : 0) - (former[mark] ? 1 : 0);
  }
  for (auto& steps : steps_) steps.erase(node);
  for (const Step& step : finding.steps) steps_.at(step.turn).emplace(node, step);
}

Plan Census::PlanPods(const api::DaemonSet& set) const {
  Plan plan;
  const auto take = [&](Turn turn, std::int64_t limit = INT64_MAX) {
    for (const auto& [node, step] : steps_.at(turn)) {
      std::vector<Step>& taken = step.pod ? plan.deletions : plan.creations;
      if (limit-- <= 0 || taken.size() == kMostPodsInAPass) return;
      taken.push_back(step);
    }
  };
  take(kFill);
  take(kThin);
  if (!plan.empty() || !set.rolls()) return plan;

  const std::int64_t desired = totals_[kDesired];
  if (const std::int64_t surge = workloads::ResolveLimit(set.max_surge, desired, true); surge > 0) {
    take(kSurgeFill);
    take(kSurgeThin);
    take(kSurgeCandidate, surge - totals_[kSurging]);
    take(kLeave, totals_[kServing] - desired);
  } else {
    const std::int64_t unavailable = std::max<std::int64_t>(
        workloads::ResolveLimit(set.max_unavailable, desired, true), desired > 0 ? 1 : 0);
    take(kDropBroken);
    take(kDropCandidate, unavailable - totals_[kDown]);
  }
  return plan;
}

api::DaemonSetStatus Census::PlanStatus(const api::DaemonSet& set) const {
  return {.observed_generation = set.generation,
          .desired = totals_[kDesired],
          .scheduled = totals_[kScheduled],
          .misscheduled = totals_[kMisscheduled],
          .ready = totals_[kReady],
          .available = totals_[kAvailable],
          .unavailable = totals_[kDesired] - totals_[kAvailable],
          .updated = totals_[kUpdated],
          .collision_count = set.status.collision_count,
          .conditions = set.status.conditions};
}

Symbol HashOfRevision(const api::ControllerRevision& revision) {
  return revision.labels.Find(api::kRevisionHashLabel).value_or(revision.meta.name);
}

HistoryPlan PlanHistory(const api::DaemonSet& set, const Revisions& revisions) {
  HistoryPlan plan;
  Revisions identical;
  Revisions old;
  for (const RevisionPtr& revision : revisions) {
    (revision->digests.IsIdentical(set.digests) ? identical : old).push_back(revision);
    if (!revision->labels.Has(api::kRevisionHashLabel)) plan.unlabelled.push_back(revision);
  }
  plan.number = revisioned::NextNumber(old);
  if (!identical.empty()) {
    plan.current = std::ranges::max(identical, {}, [](const RevisionPtr& each) {
      return std::tuple(!each->meta.terminating(), each->number, each->meta.name.view());
    });
    plan.number = std::max(plan.number, plan.current->number);
    std::erase_if(identical, [&](const RevisionPtr& each) {
      return each == plan.current || each->meta.terminating();
    });
    plan.duplicates = std::move(identical);
  } else if (!old.empty() && old.back()->digests.IsEquivalent(set.digests)) {
    plan.current = old.back();
    plan.number = plan.current->number;
  }
  return plan;
}

Revisions PlanTrimming(const api::DaemonSet& set, const Revisions& revisions, const Symbol& current,
                       const std::function<bool(const Symbol& hash)>& is_on_a_pod) {
  Revisions old = revisions;
  std::erase_if(old, [&](const RevisionPtr& each) {
    return each->meta.name == current || each->meta.terminating() ||
           each->digests.IsIdentical(set.digests);
  });
  Revisions excess;
  for (const RevisionPtr& revision : old) {
    if (set.history_limit < 0 || std::ssize(old) - std::ssize(excess) <= set.history_limit) break;
    if (!is_on_a_pod(HashOfRevision(*revision))) excess.push_back(revision);
  }
  return excess;
}

}  // namespace skiff::controller::daemonset
