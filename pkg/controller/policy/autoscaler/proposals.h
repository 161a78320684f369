#pragma once

// The size that one metric asks for. Rounding decides borderline cases, so the arithmetic is in the
// order and precision of kube-controller-manager's, but nothing overflows.

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pkg/api/pod.h"
#include "pkg/api/policy/autoscaler.h"
#include "pkg/base/status.h"

namespace skiff::controller::autoscaler {

using Milli = api::Amount::Milli;
using Pods = std::vector<api::Ptr<api::Pod>>;

struct Tuning {
  double tolerance = 0.1;
  Duration cpu_initialization{};
  Duration readiness_delay{};
  Duration downscale_window{};
};

// So small that no reply has enough samples to overflow their sum.
Milli SampleOf(const api::Amount& amount);

struct Sample {
  Milli value = 0;
  Time timestamp;
  Duration window{};
};
using Samples = std::unordered_map<Symbol, Sample>;

// What a metrics API answered.
struct Readings {
  Samples by_pod;
  Milli total = 0;  // Of an Object or External metric.
};

struct Target {
  Symbol ns;
  std::int32_t current = 0;
  std::int32_t status_replicas = 0;
  Pods pods;
};

struct Proposal {
  std::int32_t replicas = 0;
  api::MetricStatus status;
};

bool IsKnownType(const api::MetricSource& source);
// Whether there is any point in reading it.
Status CheckMetric(const api::MetricSpec& metric);

// An error is worded for the condition ScalingActive.
Result<Proposal> Propose(const api::MetricSpec& metric, const Result<Readings>& readings,
                         const Target& target, const Tuning& tuning, Time now);

// These three are to the letter, so that a change of managers rewrites no condition.
std::string DescriptionOf(const api::MetricSpec& metric);
std::string_view FailureReasonOf(const api::MetricSpec& metric);
std::string FailurePrefixOf(const api::MetricSpec& metric);

// Saturates, and is never negative.
std::int32_t ToReplicas(double count);

}  // namespace skiff::controller::autoscaler
