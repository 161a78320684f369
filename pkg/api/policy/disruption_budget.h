#pragma once

#include <map>

#include "pkg/api/int_or_string.h"
#include "pkg/api/label_selector.h"
#include "pkg/api/meta.h"
#include "pkg/base/json_writer.h"

namespace skiff::api {

struct BudgetCondition {
  Symbol type;
  Symbol status;
  Symbol reason;
  Symbol message;
  std::optional<Time> transition_time;
  std::int64_t observed_generation = 0;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(3, "observedGeneration", condition.observed_generation);
    f.Field(4, "lastTransitionTime", condition.transition_time);
    f.Field(5, "reason", condition.reason);
    f.Required(6, "message", condition.message);
  }
  bool operator==(const BudgetCondition&) const = default;
};

struct BudgetStatus {
  std::int64_t observed_generation = 0;
  std::map<Symbol, Time> disrupted_pods;  // When each one's eviction was granted.
  std::int32_t allowed = 0;
  std::int32_t healthy = 0;
  std::int32_t desired = 0;
  std::int32_t expected = 0;
  std::vector<BudgetCondition> conditions;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "observedGeneration", status.observed_generation);
    f.Derived(2, "disruptedPods", [&](const MapOf<Time>& all) {
      for (const auto& [pod, time] : all.entries) status.disrupted_pods[pod] = time;
    });
    f.Field(3, "disruptionsAllowed", status.allowed);
    f.Field(4, "currentHealthy", status.healthy);
    f.Field(5, "desiredHealthy", status.desired);
    f.Field(6, "expectedPods", status.expected);
    f.Field(7, "conditions", status.conditions);
  }
  bool operator==(const BudgetStatus&) const = default;
};

struct PodDisruptionBudget : WholeObject {
  static inline const Resource kResource{.group = "policy",
                                         .version = "v1",
                                         .plural = "poddisruptionbudgets",
                                         .kind = "PodDisruptionBudget"};

  std::int64_t generation = 0;
  std::optional<IntOrString> min_available;
  std::optional<IntOrString> max_unavailable;
  std::optional<LabelSelector> selector;  // An absent one selects nothing.
  BudgetStatus status;

  static void Describe(auto& f, auto& budget) {
    WholeObject::Describe(f, budget);
    f.Nested(1, "metadata", [&](auto& meta) { meta.Field(7, "generation", budget.generation); });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "minAvailable", budget.min_available);
      spec.Field(2, "selector", budget.selector);
      spec.Field(3, "maxUnavailable", budget.max_unavailable);
    });
    f.Field(3, "status", budget.status);
  }
  bool operator==(const PodDisruptionBudget&) const = default;
};

// The body of a PUT to its /status.
Json WithStatus(const PodDisruptionBudget& budget, const BudgetStatus& status);

}  // namespace skiff::api
