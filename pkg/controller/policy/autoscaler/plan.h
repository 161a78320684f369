#pragma once

// From the metrics' proposals to a size: the largest wins, and is stabilised and limited.

#include <optional>
#include <string>
#include <vector>

#include "pkg/controller/policy/autoscaler/proposals.h"

namespace skiff::controller::autoscaler {

inline constexpr std::string_view kAbleToScale = "AbleToScale";
inline constexpr std::string_view kScalingActive = "ScalingActive";
inline constexpr std::string_view kScalingLimited = "ScalingLimited";

// What one autoscaler has recommended and done. It is lost with the process.
struct History {
  struct Recommendation {
    Instant at;
    std::int32_t replicas = 0;
  };
  struct Change {
    Instant at;
    std::int32_t by = 0;
    bool certain = true;  // Otherwise the outcome of its write is unknown.
  };

  // Both also forget what can no longer matter.
  void Recommend(std::int32_t replicas, const api::AutoscalerSpec& spec, const Tuning& tuning,
                 Instant now);
  void Remember(Change change);

  std::vector<Recommendation> recommendations;
  std::vector<Change> changes;
};

struct Warning {
  std::string_view reason;
  std::string message;
};

struct Decision {
  std::optional<std::int32_t> size;  // Nothing where the pass has failed.
  std::string why;
  std::optional<std::int32_t> recommendation;
  std::vector<api::MetricStatus> metrics;
  std::vector<api::AutoscalerCondition> conditions;  // Without times.
  std::vector<Warning> warnings;

  void Set(std::string_view type, bool status, std::string_view reason, std::string_view message);
  // For a selector or metrics that cannot be used.
  void Fail(std::string_view reason, std::string_view message, std::string summary);
};

// Nothing where the size depends on metrics.
std::optional<Decision> DecideByBounds(const api::AutoscalerSpec& spec, std::int32_t current);

// `proposals` are those of spec.metrics.
Decision Decide(const api::AutoscalerSpec& spec, std::int32_t current,
                const std::vector<Result<Proposal>>& proposals, const History& history,
                const Tuning& tuning, Instant now);

}  // namespace skiff::controller::autoscaler
