#include "pkg/controller/workloads/deployment/status.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/deployment/plan.h"

namespace skiff::controller::deployment {
namespace {

using api::DeploymentCondition;
using api::DeploymentStatus;

constexpr std::string_view kProgressing = "Progressing";
constexpr std::string_view kFinished = "NewReplicaSetAvailable";
constexpr std::string_view kTimedOut = "ProgressDeadlineExceeded";
constexpr std::string_view kPaused = "DeploymentPaused";

bool HasDeadline(const api::Deployment& deployment) {
  return deployment.deadline_seconds != api::Deployment::kNone;
}

template <class Condition>
const Condition* Find(const std::vector<Condition>& conditions, std::string_view type) {
  const auto found =
      std::ranges::find_if(conditions, [&](const Condition& each) { return each.type == type; });
  return found == conditions.end() ? nullptr : &*found;
}

Symbol ProgressReason(const DeploymentStatus& status) {
  const DeploymentCondition* condition = Find(status.conditions, kProgressing);
  return condition == nullptr ? Symbol() : condition->reason;
}

void Remove(DeploymentStatus& status, std::string_view type) {
  std::erase_if(status.conditions, [&](const auto& each) { return each.type == type; });
}

void Renew(DeploymentStatus& status, DeploymentCondition condition) {
  const DeploymentCondition* former = Find(status.conditions, condition.type);
  if (former != nullptr && former->status == condition.status) {
    condition.transition_time = former->transition_time;
  }
  Remove(status, condition.type);
  status.conditions.push_back(std::move(condition));
}

// A condition that stands is not rewritten, so that its time carries the deadline.
void Set(DeploymentStatus& status, DeploymentCondition condition) {
  const DeploymentCondition* former = Find(status.conditions, condition.type);
  if (former == nullptr || former->status != condition.status ||
      former->reason != condition.reason) {
    Renew(status, std::move(condition));
  }
}

DeploymentCondition Condition(std::string_view type, std::string_view status,
                              std::string_view reason, std::string_view message, Time now) {
  const Time stored = std::chrono::floor<std::chrono::seconds>(now);
  return {.type = type,
          .status = status,
          .reason = reason,
          .message = message,
          .update_time = stored,
          .transition_time = stored};
}

void NotePause(const api::Deployment& deployment, DeploymentStatus& status, Time now) {
  const Symbol reason = ProgressReason(status);
  if (!HasDeadline(deployment) || deployment.meta.terminating() || reason == kTimedOut) return;
  if (deployment.paused) {
    Set(status, Condition(kProgressing, "Unknown", kPaused, "Deployment is paused", now));
  } else if (reason == kPaused) {
    Set(status,
        Condition(kProgressing, "Unknown", "DeploymentResumed", "Deployment is resumed", now));
  }
}

void Count(const Sets& sets, DeploymentStatus& status) {
  const auto sum = [&](auto count_of) {
    std::int64_t total = 0;
    for (const SetPtr& set : sets.all) total += count_of(*set);
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(total, 0, INT32_MAX));
  };
  status.replicas = sum([](const auto& set) { return set.status.replicas; });
  status.ready = sum([](const auto& set) { return set.status.ready; });
  status.available = sum([](const auto& set) { return set.status.available; });
  status.unavailable =
      sum([](const auto& set) { return std::int64_t{set.replicas} - set.status.available; });
  status.updated = sets.New() ? sets.New()->status.replicas : 0;
}

std::optional<Time> DeadlineOf(const api::Deployment& deployment, const DeploymentStatus& status) {
  const DeploymentCondition* condition = Find(status.conditions, kProgressing);
  if (condition == nullptr || condition->reason == kFinished || condition->reason == kTimedOut) {
    return std::nullopt;
  }
  return condition->update_time.value_or(Time()) +
         std::chrono::seconds(deployment.deadline_seconds);
}

bool HasAdvanced(const DeploymentStatus& before, const DeploymentStatus& after) {
  return after.updated > before.updated || after.ready > before.ready ||
         after.available > before.available ||
         after.replicas - after.updated < before.replicas - before.updated;
}

void JudgeProgress(const api::Deployment& deployment, const Sets& sets, DeploymentStatus& status,
                   Time now) {
  if (!HasDeadline(deployment)) {
    Remove(status, kProgressing);
    return;
  }
  // A finished rollout stays finished when pods fail or are added.
  if (ProgressReason(status) == kFinished && status.replicas == status.updated) return;
  const auto verdict = [&](std::string_view truth, std::string_view reason, std::string_view what) {
    const std::string subject = sets.New() ? StrCat("ReplicaSet \"", sets.New()->meta.name)
                                           : StrCat("Deployment \"", deployment.meta.name);
    return Condition(kProgressing, truth, reason, StrCat(subject, "\" ", what), now);
  };
  if (IsComplete(deployment, status)) {
    Set(status, verdict("True", kFinished, "has successfully progressed."));
  } else if (HasAdvanced(deployment.status, status)) {
    Renew(status, verdict("True", "ReplicaSetUpdated", "is progressing."));
  } else if (DeadlineOf(deployment, status).value_or(now) < now) {
    Set(status, verdict("False", kTimedOut, "has timed out progressing."));
  }
}

void MirrorFailure(const Sets& sets, DeploymentStatus& status) {
  std::vector<SetPtr> new_first = sets.Old();
  if (SetPtr fresh = sets.New()) new_first.insert(new_first.begin(), std::move(fresh));
  for (const SetPtr& set : new_first) {
    const api::ReplicaCondition* failure = Find(set->status.conditions, api::kReplicaFailure);
    if (failure == nullptr) continue;
    Set(status, {.type = failure->type,
                 .status = failure->status,
                 .reason = failure->reason,
                 .message = failure->message,
                 .update_time = failure->transition_time,
                 .transition_time = failure->transition_time});
    return;
  }
  Remove(status, api::kReplicaFailure);
}

}  // namespace

DeploymentStatus PlanStatus(const api::Deployment& deployment, const Sets& sets, Deeds deeds,
                            Time now) {
  DeploymentStatus status = deployment.status;
  NotePause(deployment, status, now);
  if (const SetPtr fresh = sets.New(); fresh && HasDeadline(deployment)) {
    const auto note = [&](std::string_view reason, std::string_view verb) {
      const std::string message = StrCat(verb, " new replica set \"", fresh->meta.name, '"');
      Set(status, Condition(kProgressing, "True", reason, message, now));
    };
    if (deeds.created_new_set) note("NewReplicaSetCreated", "Created");
    if (Find(status.conditions, kProgressing) == nullptr) note("FoundNewReplicaSet", "Found");
  }
  status.observed_generation = deployment.generation;
  Count(sets, status);
  Set(status, status.available >= deployment.replicas - LimitsOf(deployment).unavailable
                  ? Condition("Available", "True", "MinimumReplicasAvailable",
                              "Deployment has minimum availability.", now)
                  : Condition("Available", "False", "MinimumReplicasUnavailable",
                              "Deployment does not have minimum availability.", now));
  if (deeds.judges_progress) {
    JudgeProgress(deployment, sets, status, now);
    MirrorFailure(sets, status);
  }
  return status;
}

DeploymentStatus StatusAfterCollision(const api::Deployment& deployment, Time now) {
  DeploymentStatus status = deployment.status;
  NotePause(deployment, status, now);
  status.collision_count = std::min(status.collision_count.value_or(0), INT32_MAX - 1) + 1;
  return status;
}

DeploymentStatus StatusAfterCreateError(const api::Deployment& deployment, std::string_view message,
                                        Time now) {
  DeploymentStatus status = deployment.status;
  if (HasDeadline(deployment)) {
    Set(status, Condition(kProgressing, "False", "ReplicaSetCreateError", message, now));
  }
  return status;
}

std::optional<Duration> UntilDeadline(const api::Deployment& deployment,
                                      const DeploymentStatus& status, Time now) {
  const std::optional<Time> deadline = DeadlineOf(deployment, status);
  if (!deadline || !HasDeadline(deployment)) return std::nullopt;
  return FromSeconds(std::max(std::chrono::duration<double>(*deadline - now).count(), 0.0) + 1);
}

}  // namespace skiff::controller::deployment
