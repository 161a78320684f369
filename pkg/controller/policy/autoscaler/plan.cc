#include "pkg/controller/policy/autoscaler/plan.h"

#include <algorithm>
#include <cmath>

#include "pkg/base/strings.h"

namespace skiff::controller::autoscaler {
namespace {

// The server allows a policy no more.
constexpr Duration kLongestPeriod = 30min;

// A target at zero is switched off, and would never come back.
std::int32_t MinimumOf(const api::AutoscalerSpec& spec) { return std::max(spec.min_replicas, 1); }

Duration UpWindow(const api::AutoscalerSpec& spec) {
  return std::chrono::seconds(spec.behavior ? spec.behavior->up.window_seconds.value_or(0) : 0);
}

Duration DownWindow(const api::AutoscalerSpec& spec, const Tuning& tuning) {
  if (!spec.behavior || !spec.behavior->down.window_seconds) return tuning.downscale_window;
  return std::chrono::seconds(*spec.behavior->down.window_seconds);
}

std::int32_t Stabilise(const api::AutoscalerSpec& spec, std::int32_t current, std::int32_t winner,
                       const History& history, const Tuning& tuning, Instant now) {
  std::int32_t smallest = winner;
  std::int32_t largest = winner;
  for (const auto& [at, replicas] : history.recommendations) {
    if (now - at < UpWindow(spec)) smallest = std::min(smallest, replicas);
    if (now - at < DownWindow(spec, tuning)) largest = std::max(largest, replicas);
  }
  return spec.behavior ? std::clamp(current, smallest, largest) : largest;
}

// How far the policies of one direction let the size go.
std::int32_t RateLimit(const api::ScalingRules& rules, bool up, std::int32_t current,
                       const History& history, Instant now) {
  const bool most_change = rules.select.empty() || rules.select == "Max";
  if (!most_change && rules.select != "Min") return current;
  std::optional<std::int32_t> chosen;
  for (const api::ScalingPolicy& policy : rules.policies) {
    double base = current;
    for (const History::Change& change : history.changes) {
      // One that may not have happened spends its own direction's budget, and adds to no other.
      if (now - change.at < std::chrono::seconds(policy.period_seconds) &&
          (change.certain || (change.by > 0) == up)) {
        base -= change.by;
      }
    }
    const double step = up ? policy.value : -static_cast<double>(policy.value);
    std::int32_t limit = current;
    if (policy.type == "Pods") limit = ToReplicas(base + step);
    if (policy.type == "Percent") {
      const double scaled = base * (1 + (step / 100));
      limit = ToReplicas(up ? std::ceil(scaled) : scaled);
    }
    if (!chosen || (limit > *chosen) == (up == most_change)) chosen = limit;
  }
  return up ? std::max(current, chosen.value_or(current))
            : std::min(current, chosen.value_or(current));
}

void Limit(const api::AutoscalerSpec& spec, std::int32_t current, std::int32_t stable,
           const History& history, Instant now, Decision& decision) {
  const std::int32_t fastest_up = spec.behavior
                                      ? RateLimit(spec.behavior->up, true, current, history, now)
                                      : std::max(ToReplicas(2.0 * current), 4);
  const std::int32_t fastest_down =
      spec.behavior ? RateLimit(spec.behavior->down, false, current, history, now) : 0;
  const auto hold = [&](std::int32_t size, std::string_view reason, std::string_view how) {
    decision.size = size;
    decision.Set(kScalingLimited, true, reason, StrCat("the desired replica count is ", how));
  };
  if (stable > fastest_up && fastest_up < spec.max_replicas) {
    hold(fastest_up, "ScaleUpLimit", "increasing faster than the maximum scale rate");
  } else if (stable > spec.max_replicas) {
    hold(spec.max_replicas, "TooManyReplicas", "more than the maximum replica count");
  } else if (stable < fastest_down && fastest_down > MinimumOf(spec)) {
    hold(fastest_down, "ScaleDownLimit", "decreasing faster than the maximum scale rate");
  } else if (stable < MinimumOf(spec)) {
    hold(MinimumOf(spec), "TooFewReplicas", "less than the minimum replica count");
  } else {
    decision.size = stable;
    decision.Set(kScalingLimited, false, "DesiredWithinRange",
                 "the desired count is within the acceptable range");
  }
}

}  // namespace

void History::Recommend(std::int32_t replicas, const api::AutoscalerSpec& spec,
                        const Tuning& tuning, Instant now) {
  const Duration window = std::max(UpWindow(spec), DownWindow(spec, tuning));
  std::erase_if(recommendations, [&](const Recommendation& earlier) {
    return earlier.replicas == replicas || now - earlier.at >= window;
  });
  recommendations.push_back({.at = now, .replicas = replicas});
}

void History::Remember(Change change) {
  std::erase_if(changes,
                [&](const Change& earlier) { return change.at - earlier.at >= kLongestPeriod; });
  changes.push_back(change);
}

void Decision::Set(std::string_view type, bool status, std::string_view reason,
                   std::string_view message) {
  const auto earlier = std::ranges::find(conditions, Symbol(type), &api::AutoscalerCondition::type);
  (earlier != conditions.end() ? *earlier : conditions.emplace_back()) = {
      .type = type, .status = status ? "True" : "False", .reason = reason, .message = message};
}

void Decision::Fail(std::string_view reason, std::string_view message, std::string summary) {
  Set(kScalingActive, false, reason, message);
  warnings.push_back({"FailedComputeMetricsReplicas", std::move(summary)});
}

std::optional<Decision> DecideByBounds(const api::AutoscalerSpec& spec, std::int32_t current) {
  if (current == 0) {
    Decision decision{.size = 0};
    decision.Set(kScalingActive, false, "ScalingDisabled",
                 "scaling is disabled since the replica count of the target is zero");
    return decision;
  }
  if (current > spec.max_replicas) {
    return Decision{.size = spec.max_replicas,
                    .why = "Current number of replicas above Spec.MaxReplicas"};
  }
  if (current < spec.min_replicas) {
    return Decision{.size = spec.min_replicas,
                    .why = "Current number of replicas below Spec.MinReplicas"};
  }
  return std::nullopt;
}

Decision Decide(const api::AutoscalerSpec& spec, std::int32_t current,
                const std::vector<Result<Proposal>>& proposals, const History& history,
                const Tuning& tuning, Instant now) {
  Decision decision;
  const api::MetricSpec* winning = nullptr;
  const api::MetricSpec* first_failed = nullptr;
  std::int32_t winner = 0;
  for (size_t i = 0; i < proposals.size(); ++i) {
    const api::MetricSpec& metric = spec.metrics[i];
    decision.metrics.push_back(proposals[i] ? proposals[i]->status : api::MetricStatus());
    if (!proposals[i]) {
      decision.warnings.push_back({FailureReasonOf(metric), proposals[i].error().message()});
      if (first_failed == nullptr) first_failed = &metric;
    } else if (winner == 0 || proposals[i]->replicas > winner) {
      // Among proposals of zero, kube-controller-manager names the last.
      winning = &metric;
      winner = proposals[i]->replicas;
    }
  }
  if (first_failed != nullptr && winner < current) {
    const auto [reason, cause] = decision.warnings.front();
    decision.Fail(
        reason, "the HPA was unable to compute the replica count: " + cause,
        StrCat("invalid metrics (", decision.warnings.size(), " invalid out of ", proposals.size(),
               "), first error is: ", FailurePrefixOf(*first_failed), cause));
    return decision;
  }
  if (winning == nullptr) {
    decision.Fail("InvalidMetricSourceType", "the HPA has no metrics", "no metrics are given");
    return decision;
  }

  const std::string description = DescriptionOf(*winning);
  decision.recommendation = winner;
  if (winner > current) decision.why = description + " above target";
  if (winner < current) decision.why = "All metrics below target";
  const std::int32_t stable = Stabilise(spec, current, winner, history, tuning, now);
  if (stable == winner) {
    decision.Set(kAbleToScale, true, "ReadyForNewScale", "recommended size matches current size");
  } else if (spec.behavior && winner >= current) {
    decision.Set(kAbleToScale, true, "ScaleUpStabilized",
                 "recent recommendations were lower than current one, applying the lowest recent "
                 "recommendation");
  } else {
    decision.Set(kAbleToScale, true, "ScaleDownStabilized",
                 "recent recommendations were higher than current one, applying the highest recent "
                 "recommendation");
  }
  decision.Set(kScalingActive, true, "ValidMetricFound",
               "the HPA was able to successfully calculate a replica count from " + description);
  Limit(spec, current, stable, history, now, decision);
  return decision;
}

}  // namespace skiff::controller::autoscaler
