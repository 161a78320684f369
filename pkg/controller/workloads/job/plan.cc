#include "pkg/controller/workloads/job/plan.h"

#include <algorithm>
#include <tuple>

#include "pkg/base/backoff.h"
#include "pkg/base/strings.h"
#include "pkg/controller/workloads/deletion_order.h"

namespace skiff::controller::job {
namespace {

// Beyond this a deadline would overflow a Time.
constexpr std::int64_t kLongestDeadline = 1'000'000'000'000;

Time EndOfBackoff(std::int64_t failures, Time latest_end) {
  const int doublings = static_cast<int>(std::min<std::int64_t>(failures - 1, 10));
  return latest_end + std::chrono::floor<Time::duration>(Doubled(10s, doublings, 10min));
}

void RevisitBy(Plan& plan, Time time) {
  plan.revisit = std::min(time, plan.revisit.value_or(time));
}

// The tracked pods that have an outcome which can count.
Pods Ended(const api::Job& job, const Pods& pods) {
  Pods ended;
  for (const PodPtr& pod : pods) {
    if (!IsTracked(*pod) || (!HasSucceeded(*pod) && !HasFailed(job, *pod))) continue;
    if (!job.indexed() || IndexOf(job, *pod)) ended.push_back(pod);
  }
  return ended;
}

Backoff Advanced(const Backoff& before, const Pods& unlisted) {
  Backoff after{.failures = before.failures, .latest_end = before.latest_end};
  std::optional<Time> success;
  std::vector<Time> failures;
  for (const PodPtr& pod : unlisted) {
    after.seen.insert(pod->meta.uid);
    if (before.seen.contains(pod->meta.uid)) continue;
    if (HasSucceeded(*pod)) {
      success = std::max<std::optional<Time>>(success, EndOf(*pod));
    } else {
      failures.push_back(EndOf(*pod));
    }
  }
  if (success) after.failures = 0;
  for (const Time end : failures) {
    if (success >= end) continue;
    after.latest_end = after.failures++ == 0 ? end : std::max(after.latest_end, end);
  }
  return after;
}

// An index that the status has in either set stays there. Of two new outcomes, success wins.
void SettleIndexes(const api::Job& job, const Pods& ended, Plan& plan) {
  const Index completions = job.completions.value_or(0);
  const std::optional<std::int32_t>& limit = job.backoff_limit_per_index;
  plan.completed_indexes = IndexSet::Parse(job.status.completed_indexes, completions);
  if (limit) {
    plan.failed_indexes =
        IndexSet::Parse(job.status.failed_indexes.value_or(Symbol()), completions);
  }
  std::vector<Index> completed;
  for (const PodPtr& pod : ended) {
    const Index index = *IndexOf(job, *pod);
    if (HasSucceeded(*pod) && !plan.failed_indexes.Has(index)) completed.push_back(index);
  }
  plan.completed_indexes.Add(completed);
  plan.successes = plan.completed_indexes.size();
  if (!limit) return;

  std::vector<Index> failed;
  const auto rank = [](const api::Pod& pod) {
    return std::tuple(HistoryOf(pod).total(), EndOf(pod), pod.meta.uid.view());
  };
  for (const PodPtr& pod : ended) {
    const Index index = *IndexOf(job, *pod);
    if (plan.completed_indexes.Has(index) || plan.failed_indexes.Has(index)) continue;
    const Symbol action = MatchFailureRule(job, *pod).action;
    if (action == "FailIndex" || (action != "Ignore" && HistoryOf(*pod).counted >= *limit)) {
      failed.push_back(index);
    } else if (PodPtr& held = plan.predecessors[index]; !held || rank(*pod) > rank(*held)) {
      held = pod;
    }
  }
  plan.failed_indexes.Add(failed);
  for (const Index index : failed) plan.predecessors.erase(index);
  for (const PodPtr& pod : plan.active) plan.predecessors.erase(IndexOf(job, *pod).value_or(-1));
}

void Total(const api::Job& job, const Pods& pods, const Backoff& backoff, Plan& plan) {
  for (const PodPtr& pod : pods) {
    if (workloads::IsActive(*pod)) {
      plan.active.push_back(pod);
    } else if (!pod->finished()) {
      ++plan.terminating;
    }
  }
  const api::JobStatus& status = job.status;
  const std::unordered_set<Symbol> listed = ListedIn(status);
  const Pods ended = Ended(job, pods);
  Pods unlisted = ended;
  std::erase_if(unlisted, [&](const PodPtr& pod) { return listed.contains(pod->meta.uid); });
  plan.successes = status.succeeded + std::ssize(status.uncounted.succeeded);
  plan.failures = status.failed + std::ssize(status.uncounted.failed);
  for (const PodPtr& pod : unlisted) {
    if (HasSucceeded(*pod)) {
      ++plan.successes;
    } else if (MatchFailureRule(job, *pod).action != "Ignore") {
      ++plan.failures;
    }
  }
  if (job.indexed()) SettleIndexes(job, ended, plan);
  if (!job.backoff_limit_per_index) plan.backoff = Advanced(backoff, unlisted);
}

std::optional<Verdict> FailureByRule(const api::Job& job, const Pods& pods) {
  if (!job.failure_policy) return std::nullopt;
  for (const PodPtr& pod : pods) {
    if (!HasFailed(job, *pod)) continue;
    const RuleMatch match = MatchFailureRule(job, *pod);
    if (match.action == "FailJob") return Verdict{false, "PodFailurePolicy", match.message};
  }
  return std::nullopt;
}

bool HasRestartedTooOften(const api::Job& job, const Pods& pods) {
  if (job.restart_policy != "OnFailure") return false;
  std::int64_t restarts = 0;
  for (const PodPtr& pod : pods) {
    if (pod->phase != "Pending" && pod->phase != "Running") continue;
    for (const auto& container : pod->progress().containers) restarts += container.restarts;
  }
  return restarts >= std::max(1, job.backoff_limit);
}

std::optional<Time> DeadlineOf(const api::Job& job, const Plan& plan) {
  // Until the resumption is written, the start time is still the one from before.
  const bool suspended = job.suspend || job.status.Holding("Suspended") != nullptr;
  if (suspended || !job.deadline_seconds || !plan.start_time) return std::nullopt;
  return *plan.start_time +
         std::chrono::seconds(std::clamp<std::int64_t>(*job.deadline_seconds, 0, kLongestDeadline));
}

bool IsMet(const api::SuccessRule& rule, const IndexSet& completed, Index completions) {
  if (completed.size() == 0) return false;  // Even for a count of 0.
  if (!rule.indexes) return rule.count && completed.size() >= *rule.count;
  const IndexSet wanted = IndexSet::Parse(*rule.indexes, completions);
  const Index shared = completed.CountShared(wanted);
  return wanted.size() > 0 && shared >= std::min(rule.count.value_or(wanted.size()), wanted.size());
}

std::optional<Verdict> Judge(const api::Job& job, const Pods& pods, const Plan& plan, Time now) {
  for (const bool success : {true, false}) {
    const auto* stored = job.status.Holding(success ? "SuccessCriteriaMet" : "FailureTarget");
    if (stored != nullptr) return Verdict{success, stored->reason, stored->message};
  }
  if (std::optional<Verdict> verdict = FailureByRule(job, pods)) return verdict;
  if (plan.failures > job.backoff_limit || HasRestartedTooOften(job, pods)) {
    return Verdict{false, "BackoffLimitExceeded", "Job has reached the specified backoff limit"};
  }
  if (DeadlineOf(job, plan).value_or(Time::max()) <= now) {
    return Verdict{false, "DeadlineExceeded", "Job was active longer than specified deadline"};
  }
  const Index completions = job.completions.value_or(0);
  const Index failed = plan.failed_indexes.size();
  if (failed > job.max_failed_indexes.value_or(failed)) {
    return Verdict{false, "MaxFailedIndexesExceeded",
                   "Job has exceeded the specified maximal number of failed indexes"};
  }
  if (failed > 0 && failed + plan.successes >= completions) {
    return Verdict{false, "FailedIndexes", "Job has failed indexes"};
  }
  for (size_t i = 0; i < job.success_rules.size(); ++i) {
    if (!IsMet(job.success_rules[i], plan.completed_indexes, completions)) continue;
    return Verdict{true, "SuccessPolicy", StrCat("Matched rules at index ", i)};
  }
  return std::nullopt;
}

size_t WantedActive(const api::Job& job, const Plan& plan) {
  if (job.suspend) return 0;
  if (!job.completions && plan.successes > 0) return plan.active.size();
  const std::int64_t left = job.completions ? *job.completions - plan.successes : job.parallelism;
  return static_cast<size_t>(
      std::max<std::int64_t>(0, std::min<std::int64_t>(job.parallelism, left)));
}

Pods Surplus(const api::Job& job, Pods active, size_t wanted) {
  std::unordered_map<Index, size_t> holders;
  for (const PodPtr& pod : active) {
    if (const std::optional<Index> index = IndexOf(job, *pod)) ++holders[*index];
  }
  if (active.size() <= wanted && (!job.indexed() || holders.size() == active.size())) return {};
  workloads::SortInPlainOrder(active);
  // One that was let go, but outlived its deletion, would do its work uncounted.
  std::ranges::stable_partition(active, [](const PodPtr& pod) { return !IsTracked(*pod); });
  Pods surplus;
  Pods others;
  for (const PodPtr& pod : active) {
    const std::optional<Index> index = IndexOf(job, *pod);
    const bool useless = job.indexed() && (!index || --holders[*index] > 0);
    (useless ? surplus : others).push_back(pod);
  }
  others.resize(others.size() - std::min(wanted, others.size()));
  surplus.insert(surplus.end(), others.begin(), others.end());
  if (!job.suspend && surplus.size() > kMostPodsInAPass) surplus.resize(kMostPodsInAPass);
  return surplus;
}

std::vector<Index> FreeIndexes(const api::Job& job, const Pods& pods, const Plan& plan,
                               size_t count) {
  std::vector<Index> held;
  for (const PodPtr& pod : pods) {
    if (pod->finished() || HasFailed(job, *pod)) continue;
    if (const std::optional<Index> index = IndexOf(job, *pod)) held.push_back(*index);
  }
  IndexSet taken = plan.completed_indexes;
  taken.Add(held);
  std::vector<Index> free;
  for (Index next = 0; free.size() < count && next < job.completions.value_or(0);) {
    const Index candidate = plan.failed_indexes.FirstAbsent(taken.FirstAbsent(next));
    if (candidate == next) free.push_back(next++);
    next = std::max(next, candidate);
  }
  return free;
}

void PlanCreations(const api::Job& job, const Pods& pods, size_t count, Time now, Plan& plan) {
  const auto is_over = [&](std::int64_t failures, Time latest_end) {
    const Time end = failures > 0 ? EndOfBackoff(failures, latest_end) : now;
    if (end > now) RevisitBy(plan, std::max(end, now + 1s));
    return end <= now;
  };
  if (!is_over(plan.backoff.failures, plan.backoff.latest_end)) return;
  if (!job.indexed()) {
    plan.create.resize(count);
    return;
  }
  for (const Index index : FreeIndexes(job, pods, plan, count)) {
    History history;
    if (const auto found = plan.predecessors.find(index); found != plan.predecessors.end()) {
      const api::Pod& predecessor = *found->second;
      history = HistoryOf(predecessor);
      ++(MatchFailureRule(job, predecessor).action == "Ignore" ? history.ignored : history.counted);
      if (!is_over(history.total(), EndOf(predecessor))) continue;
    }
    plan.create.push_back(
        {index, job.backoff_limit_per_index ? std::optional(history) : std::nullopt});
  }
}

void Adjust(const api::Job& job, const Pods& pods, Time now, Plan& plan) {
  plan.adjusts = true;
  const size_t wanted = WantedActive(job, plan);
  const size_t present = plan.active.size() + (IsPatient(job) ? plan.terminating : 0);
  plan.remove = Surplus(job, plan.active, wanted);
  if (job.suspend || !plan.remove.empty()) {
    plan.action = "pods_deleted";
  } else if (wanted > present) {
    plan.action = "pods_created";
    PlanCreations(job, pods, std::min(wanted - present, kMostPodsInAPass), now, plan);
  } else {
    plan.action = "tracking";
  }
}

}  // namespace

workloads::Claim PlanClaim(const api::Job& job, const api::Pod& pod) {
  using workloads::Claim;
  const Claim claim = workloads::PlanClaim(job, pod.meta, pod.labels);
  // The pod would be deleted with the Job. An empty selector matches all of the namespace.
  const bool adopts = !job.finished() && !job.selector.empty();
  return claim == Claim::kAdopt && !adopts ? Claim::kIgnore : claim;
}

Plan PlanPass(const api::Job& job, const Pods& pods, const Backoff& backoff, Time now) {
  Plan plan{.start_time = job.status.start_time};
  if (!plan.start_time && !job.suspend) {
    plan.start_time = std::chrono::floor<std::chrono::seconds>(now);
  }
  Total(job, pods, backoff, plan);
  plan.verdict = Judge(job, pods, plan, now);
  if (job.meta.terminating()) {
    // Whether its pods go with it is for the garbage collector to say.
    if (!plan.active.empty()) plan.verdict.reset();
  } else if (plan.verdict) {
    plan.remove = plan.active;
  } else {
    Adjust(job, pods, now, plan);
  }
  const std::optional<Time> deadline = DeadlineOf(job, plan);
  if (!plan.verdict && deadline > now) RevisitBy(plan, *deadline);
  return plan;
}

std::unordered_set<Symbol> ListedIn(const api::JobStatus& status) {
  std::unordered_set<Symbol> listed(status.uncounted.succeeded.begin(),
                                    status.uncounted.succeeded.end());
  listed.insert(status.uncounted.failed.begin(), status.uncounted.failed.end());
  return listed;
}

}  // namespace skiff::controller::job
