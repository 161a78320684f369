#include "pkg/controller/policy/disruption/plan.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/policy/status_writes.h"

namespace skiff::controller::disruption {
namespace {

constexpr Duration kUnconfirmedRecheck = 10s;
// An error can quote a pod's owner at any length, and the server refuses a very long message.
constexpr size_t kLongestMessage = 4096;

// A stored time may be thousands of years off, which no Duration holds.
Duration PatienceLeft(Time since, Time now) {
  return std::clamp<std::chrono::microseconds>(since - now, -24h, 24h) + kDeletionPatience;
}

// A percentage is rounded up.
Result<std::int64_t> Resolve(const api::IntOrString& amount, std::int64_t total) {
  if (amount.name.empty()) return amount.number;
  const std::string_view text = amount.name;
  const auto percent = ParseNumber<std::uint16_t>(text.substr(0, text.size() - 1));
  if (!percent || !text.ends_with('%')) return Invalid(StrCat('"', text, "\" is no percentage"));
  return ((total * *percent) + 99) / 100;
}

std::int32_t Figure(std::int64_t number) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(number, 0, INT32_MAX));
}

void SetVerdict(api::BudgetStatus& status, std::string_view reason, std::string_view message,
                Time now) {
  policy::SetCondition(status.conditions,
                       {.type = "DisruptionAllowed",
                        .status = status.allowed > 0 ? "True" : "False",
                        .reason = reason,
                        .message = message,
                        .observed_generation = status.observed_generation},
                       now);
}

}  // namespace

bool UsesTotalScale(const Budget& budget) {
  return budget.max_unavailable || (budget.min_available && !budget.min_available->name.empty());
}

Pods OverduePods(const Budget& budget, const Pods& selected, Time now) {
  Pods overdue;
  for (const api::Ptr<api::Pod>& pod : selected) {
    const auto entry = budget.status.disrupted_pods.find(pod->meta.name);
    if (entry != budget.status.disrupted_pods.end() && !pod->meta.terminating() &&
        PatienceLeft(entry->second, now) < 0s) {
      overdue.push_back(pod);
    }
  }
  return overdue;
}

Result<api::BudgetStatus> PlanStatus(const Budget& budget, const Facts& facts, Time now) {
  api::BudgetStatus status{.observed_generation = budget.generation,
                           .conditions = budget.status.conditions};
  if (const auto& amount = budget.max_unavailable ? budget.max_unavailable : budget.min_available) {
    const std::int64_t total =
        UsesTotalScale(budget) ? facts.total_scale : std::ssize(facts.selected);
    const Result<std::int64_t> pods = Resolve(*amount, total);
    if (!pods) return pods.error();
    status.expected = Figure(total);
    status.desired = Figure(budget.max_unavailable ? total - *pods : *pods);
  }
  for (const api::Ptr<api::Pod>& pod : facts.selected) {
    if (pod->meta.terminating()) continue;
    const auto entry = budget.status.disrupted_pods.find(pod->meta.name);
    if (entry != budget.status.disrupted_pods.end() && !facts.not_deleted.contains(entry->first)) {
      status.disrupted_pods.insert(*entry);
    } else if (pod->ready == api::ConditionStatus::kTrue) {
      ++status.healthy;
    }
  }
  if (status.expected > 0) status.allowed = Figure(status.healthy - status.desired);
  SetVerdict(status, status.allowed > 0 ? "SufficientPods" : "InsufficientPods", "", now);
  return status;
}

api::BudgetStatus FailClosed(const Budget& budget, const Status& cause, Time now) {
  std::string_view message = cause.message();
  if (message.size() > kLongestMessage) {
    size_t end = kLongestMessage;
    while (end > 0 && (static_cast<unsigned char>(message[end]) & 0xC0U) == 0x80U) --end;
    message = message.substr(0, end);
  }
  api::BudgetStatus status = budget.status;
  status.allowed = 0;
  SetVerdict(status, "SyncFailed", message, now);
  return status;
}

std::optional<Duration> UntilNextExpiry(const api::BudgetStatus& status, Time now) {
  std::optional<Duration> soonest;
  for (const auto& [pod, granted] : status.disrupted_pods) {
    const Duration left = PatienceLeft(granted, now);
    const Duration wait = left < 0s ? kUnconfirmedRecheck : left + 1ms;
    soonest = std::min(wait, soonest.value_or(wait));
  }
  return soonest;
}

std::optional<Duration> UntilTargetIsStale(const api::Pod& pod, Time now) {
  if (pod.disruption.empty() || pod.meta.terminating() || pod.finished()) return std::nullopt;
  const api::Disruption& target = pod.disruption[0];
  if (target.status != api::ConditionStatus::kTrue || target.reason == "TerminationByKubelet") {
    return std::nullopt;
  }
  return std::max(PatienceLeft(target.transition_time.value_or(Time()), now), Duration());
}

}  // namespace skiff::controller::disruption
