#include "pkg/controller/workloads/job/status.h"

#include <algorithm>

namespace skiff::controller::job {
namespace {

Time Whole(Time time) { return std::chrono::floor<std::chrono::seconds>(time); }

// Whether that changed anything. The other conditions keep their places.
bool SetCondition(api::JobStatus& status, api::JobCondition wanted, Time now) {
  wanted.probe_time = wanted.transition_time = Whole(now);
  const auto found = std::ranges::find(status.conditions, wanted.type, &api::JobCondition::type);
  if (found == status.conditions.end()) {
    if (wanted.status == "False") return false;
    status.conditions.push_back(std::move(wanted));
  } else if (found->status != wanted.status || found->reason != wanted.reason ||
             found->message != wanted.message) {
    *found = std::move(wanted);
  } else {
    return false;
  }
  return true;
}

void SetSuspension(const api::Job& job, Time now, api::JobStatus& status) {
  if (job.suspend) {
    SetCondition(status, {"Suspended", "True", "JobSuspended", "Job suspended"}, now);
    return;
  }
  // The server takes a new start time only in the write that ends a suspension.
  if (status.Holding("Suspended") != nullptr) status.start_time = Whole(now);
  SetCondition(status, {"Suspended", "False", "JobResumed", "Job resumed"}, now);
}

void SetPodCounts(const Plan& plan, const Effects& effects, api::JobStatus& status) {
  const auto stays_ready = [&](const PodPtr& pod) {
    return workloads::IsReady(*pod) && !effects.removed.contains(pod->meta.uid);
  };
  status.active =
      static_cast<std::int32_t>(plan.active.size() + effects.created - effects.removed.size());
  status.ready = static_cast<std::int32_t>(std::ranges::count_if(plan.active, stays_ready));
  status.terminating = static_cast<std::int32_t>(plan.terminating + effects.removed.size());
}

std::optional<Verdict> FinalVerdict(const api::Job& job, const Plan& plan, std::int32_t active) {
  if (active > 0) return std::nullopt;  // With a verdict, a deletion has failed.
  if (plan.verdict || plan.successes < job.completions.value_or(1)) return plan.verdict;
  return Verdict{true, "CompletionsReached", "Reached expected number of succeeded pods"};
}

// Chooses the pods to let go, and lists them. False where some have to wait for the next pass.
bool Choose(const api::Job& job, const Pods& tracked, const Plan& plan,
            const std::optional<Verdict>& verdict, Counting& counting) {
  api::UncountedPods& lists = counting.status.uncounted;
  const std::unordered_set<Symbol> listed = ListedIn(counting.status);
  const IndexSet stored =
      IndexSet::Parse(job.status.completed_indexes, job.completions.value_or(0));
  const bool all = verdict || job.meta.terminating();
  size_t new_indexes = 0;
  bool whole = true;
  for (const PodPtr& pod : tracked) {
    const std::optional<Index> index = IndexOf(job, *pod);
    const auto held = plan.predecessors.find(index.value_or(-1));
    const bool failed = HasFailed(job, *pod);
    if (!all && !HasSucceeded(*pod) &&
        (!failed || (held != plan.predecessors.end() && held->second == pod))) {
      continue;
    }
    // Listed pods are always let go, or a full list would never drain.
    const bool recorded = listed.contains(pod->meta.uid);
    if (!recorded && lists.size() + new_indexes >= kMostPodsInAPass) {
      whole = false;
      continue;
    }
    counting.let_go.push_back(pod);
    if (recorded || (job.indexed() && !index)) continue;
    if (HasSucceeded(*pod)) {
      if (!index) lists.succeeded.push_back(pod->meta.uid);
      if (index && !stored.Has(*index)) ++new_indexes;
    } else if (failed || (verdict && !verdict->success)) {
      const Symbol action = MatchFailureRule(job, *pod).action;
      if (!action.empty()) counting.rule_actions.push_back(action);
      if (action != "Ignore") lists.failed.push_back(pod->meta.uid);
    }
  }
  return whole;
}

}  // namespace

Counting PlanCounting(const api::Job& job, const Pods& pods, const Plan& plan,
                      const Effects& effects, Time now) {
  Counting counting{.status = job.status};
  api::JobStatus& status = counting.status;
  status.start_time = plan.start_time;
  SetPodCounts(plan, effects, status);
  const std::optional<Verdict> verdict = FinalVerdict(job, plan, status.active);
  if (plan.adjusts && !verdict) SetSuspension(job, now, status);

  Pods tracked;
  std::unordered_set<Symbol> tracked_uids;
  for (const PodPtr& pod : pods) {
    const bool was_surplus = plan.adjusts && effects.removed.contains(pod->meta.uid);
    if (!IsTracked(*pod) || was_surplus) continue;
    tracked.push_back(pod);
    if (job.status.uncounted.size() > 0) tracked_uids.insert(pod->meta.uid);
  }
  CountListed(job, [&](const Symbol& uid) { return tracked_uids.contains(uid); }, status);
  const bool whole = Choose(job, tracked, plan, verdict, counting);
  if (job.indexed()) {
    status.succeeded = plan.completed_indexes.size();
    status.completed_indexes = plan.completed_indexes.ToString();
    if (job.backoff_limit_per_index) status.failed_indexes = plan.failed_indexes.ToString();
  }

  const bool judged =
      verdict && SetCondition(status,
                              {verdict->success ? "SuccessCriteriaMet" : "FailureTarget", "True",
                               verdict->reason, verdict->message},
                              now);
  if (whole && status.terminating == 0) counting.ending = verdict;
  counting.irrevocable = judged || counting.ending || !counting.let_go.empty() ||
                         status.uncounted != job.status.uncounted;
  return counting;
}

void CountListed(const api::Job& job, const std::function<bool(const Symbol& uid)>& tracked,
                 api::JobStatus& status) {
  const auto take = [&](std::vector<Symbol>& uids) {
    return static_cast<std::int32_t>(std::erase_if(uids, std::not_fn(tracked)));
  };
  const std::int32_t succeeded = take(status.uncounted.succeeded);
  if (!job.indexed()) status.succeeded += succeeded;
  status.failed += take(status.uncounted.failed);
}

void Finish(const api::Job& job, const Verdict& verdict, Time now, api::JobStatus& status) {
  // The server wants a start time, but not of a Job that was suspended with nothing to do.
  if (!status.start_time && job.completions != 0) status.start_time = Whole(now);
  // Another manager's clock may be ahead.
  now = std::max(now, status.start_time.value_or(now));
  SetCondition(status,
               {verdict.success ? "Complete" : "Failed", "True", verdict.reason, verdict.message},
               now);
  if (verdict.success) status.completion_time = Whole(now);
}

}  // namespace skiff::controller::job
