#include "pkg/controller/policy/autoscaler/proposals.h"

#include <algorithm>
#include <cmath>

#include "pkg/base/strings.h"
#include "pkg/controller/policy/selectors.h"

namespace skiff::controller::autoscaler {
namespace {

using api::Amount;
using api::ConditionStatus;

// What samples are measured against stops far below them, so that a capped sample still looks high.
constexpr Milli kLargestGoal = Milli{100'000'000'000} * 100'000'000'000;
constexpr Milli kLargestSample = kLargestGoal * 1'000'000;

constexpr std::string_view kNoPods = "no pods returned by selector while calculating replica count";

Milli GoalOf(const Amount& amount) { return std::clamp<Milli>(amount.milli(), 0, kLargestGoal); }
double Real(Milli number) { return static_cast<double>(number); }

bool IsOfResource(const api::MetricSource& source) {
  return source.type == "Resource" || source.type == "ContainerResource";
}

bool GoesByAverage(const api::MetricSpec& metric) {
  if (metric.source.type == "Object") return metric.target_type == "AverageValue";
  return metric.source.type == "Pods" || metric.target.average.has_value();
}

bool IsTolerable(double ratio, const Tuning& tuning) {
  return 1.0 - tuning.tolerance <= ratio && ratio <= 1.0 + tuning.tolerance;
}

Amount Shown(Milli value, const api::MetricSource& source) {
  const bool binary = IsOfResource(source) && source.name == "memory";
  return Amount(std::clamp<Milli>(value, -INT64_MAX, INT64_MAX),
                binary ? Amount::Notation::kBinary : Amount::Notation::kDecimal);
}

// A pod burns CPU as it starts, which says nothing of its load.
bool IsWarmingUp(const api::Pod& pod, const Sample& sample, const Tuning& tuning, Time now) {
  const auto after = [](Time time, Duration wait) {
    return time + std::chrono::duration_cast<Time::duration>(wait);
  };
  if (pod.ready == ConditionStatus::kAbsent || !pod.start_time) return true;
  const bool unready = pod.ready == ConditionStatus::kFalse;
  const Time transition = pod.ready_transition_time.value_or(Time());
  if (now < after(*pod.start_time, tuning.cpu_initialization)) {
    return unready || sample.timestamp < after(transition, sample.window);
  }
  return unready && transition < after(*pod.start_time, tuning.readiness_delay);
}

Result<Milli> RequestOf(const api::Pod& pod, const api::MetricSource& source) {
  const api::PodResources& resources = pod.resources();
  if (source.container.empty() && resources.pod_level_requests) {
    const auto request = api::FindAmount(*resources.pod_level_requests, source.name);
    if (request) return GoalOf(*request);
    return Failed(StrCat("missing pod-level request for ", source.name, " in Pod ", pod.meta.name));
  }
  Milli total = 0;
  for (const api::ContainerRequests& container : resources.containers) {
    if (!source.container.empty() && source.container != container.name) continue;
    const auto request = api::FindAmount(container.requests, source.name);
    if (!request) {
      return Failed(StrCat("missing request for ", source.name, " in container ", container.name,
                           " of Pod ", pod.meta.name));
    }
    total += GoalOf(*request);
  }
  return std::min(total, kLargestGoal);
}

// A metric with a sample for each pod.
class PerPodMetric {
 public:
  PerPodMetric(const api::MetricSpec& metric, Samples samples)
      : metric_(metric), samples_(std::move(samples)) {}

  Result<Proposal> Propose(const Target& target, const Tuning& tuning, Time now) {
    if (target.pods.empty()) return Failed(std::string(kNoPods));
    Classify(target.pods, tuning, now);
    if (samples_.empty()) {
      return Failed("did not receive metrics for targeted pods (pods might be unready)");
    }
    if (Status status = FindRequests(target.pods); !status.ok()) return status;
    const Result<Usage> usage = Measure();
    if (!usage) return usage.error();
    return Proposal{.replicas = Size(usage->ratio, target.current, tuning),
                    .status = {.source = metric_.source, .current = usage->figures}};
  }

 private:
  struct Usage {
    double ratio = 0;
    api::MetricFigures figures;
  };

  void Classify(const Pods& pods, const Tuning& tuning, Time now) {
    const bool is_cpu = IsOfResource(metric_.source) && metric_.source.name == "cpu";
    for (const api::Ptr<api::Pod>& pod : pods) {
      const Symbol& name = pod->meta.name;
      const auto sample = samples_.find(name);
      const bool sampled = sample != samples_.end();
      if (pod->meta.terminating() || pod->phase == "Failed") {
        samples_.erase(name);
      } else if (pod->phase == "Pending" ||
                 (sampled && is_cpu && IsWarmingUp(*pod, sample->second, tuning, now))) {
        unready_.push_back(name);
        samples_.erase(name);
      } else if (sampled) {
        ++ready_;
      } else {
        missing_.push_back(name);
      }
    }
  }

  Status FindRequests(const Pods& pods) {
    if (GoesByAverage(metric_)) return {};
    Status failure;
    Symbol failed_pod;
    for (const api::Ptr<api::Pod>& pod : pods) {
      const Result<Milli> request = RequestOf(*pod, metric_.source);
      if (request) {
        requests_.emplace(pod->meta.name, *request);
      } else if (failure.ok() || pod->meta.name < failed_pod) {
        failure = request.error();
        failed_pod = pod->meta.name;
      }
    }
    return failure;
  }

  Result<Usage> Measure() const {
    const bool by_average = GoesByAverage(metric_);
    Milli used = 0;
    Milli requested = 0;
    Milli count = 0;
    for (const auto& [pod, sample] : samples_) {
      const auto request = requests_.find(pod);
      if (!by_average && request == requests_.end()) continue;
      used += sample.value;
      requested += by_average ? 0 : request->second;
      ++count;
    }
    if (!by_average && requested == 0) return Failed("no metrics returned matched known pods");
    const Milli average = used / count;
    Usage usage{.figures = {.average = Shown(average, metric_.source)}};
    if (by_average) {
      usage.ratio = Real(average) / Real(GoalOf(metric_.target.average.value()));
    } else {
      const Milli percent = 100 * used / requested;
      usage.ratio = Real(percent) / metric_.target.utilization.value();
      usage.figures.utilization =
          static_cast<std::int32_t>(std::clamp<Milli>(percent, INT32_MIN, INT32_MAX));
    }
    return usage;
  }

  std::int32_t Size(double ratio, std::int32_t current, const Tuning& tuning) {
    if (missing_.empty() && (unready_.empty() || ratio <= 1)) {
      return IsTolerable(ratio, tuning) ? current : ToReplicas(std::ceil(ratio * ready_));
    }
    // Of the pods without a usable sample, assume what speaks most against the change.
    if (ratio > 1) {
      for (const Symbol& pod : missing_) samples_[pod] = {};
      for (const Symbol& pod : unready_) samples_[pod] = {};
    } else if (ratio < 1) {
      for (const Symbol& pod : missing_) samples_[pod] = {.value = FullUseOf(pod)};
    }
    const double cautious = Measure().value().ratio;
    const std::int32_t size =
        ToReplicas(std::ceil(cautious * static_cast<double>(samples_.size())));
    const bool contradicts =
        cautious < 1 ? ratio > 1 || size > current : cautious > 1 && (ratio < 1 || size < current);
    return contradicts || IsTolerable(cautious, tuning) ? current : size;
  }

  Milli FullUseOf(const Symbol& pod) const {
    if (GoesByAverage(metric_)) return GoalOf(metric_.target.average.value());
    return std::min(requests_.at(pod) * std::max(100, metric_.target.utilization.value()) / 100,
                    kLargestSample);
  }

  const api::MetricSpec& metric_;
  Samples samples_;
  std::unordered_map<Symbol, Milli> requests_;
  int ready_ = 0;
  std::vector<Symbol> unready_;
  std::vector<Symbol> missing_;
};

// An Object or External metric.
Result<Proposal> ProposeFromTotal(const api::MetricSpec& metric, Milli total, const Target& target,
                                  const Tuning& tuning) {
  Proposal proposal{.replicas = target.current, .status = {.source = metric.source}};
  if (GoesByAverage(metric)) {
    const double goal = Real(GoalOf(metric.target.average.value()));
    const std::int32_t present = target.status_replicas;
    const bool stays = present > 0 && IsTolerable(Real(total) / (goal * present), tuning);
    proposal.replicas = stays ? present : ToReplicas(std::ceil(Real(total) / goal));
    proposal.status.current.average = Shown(
        present > 0 ? static_cast<Milli>(std::ceil(Real(total) / present)) : total, metric.source);
    return proposal;
  }
  proposal.status.current.value = Shown(total, metric.source);
  const double ratio = Real(total) / Real(GoalOf(metric.target.value.value()));
  if (IsTolerable(ratio, tuning)) return proposal;
  if (target.pods.empty()) return Failed(StrCat("unable to calculate ready pods: ", kNoPods));
  const auto ready = std::ranges::count_if(target.pods, [](const api::Ptr<api::Pod>& pod) {
    return pod->phase == "Running" && pod->ready == ConditionStatus::kTrue;
  });
  proposal.replicas = ToReplicas(std::ceil(ratio * static_cast<double>(ready)));
  return proposal;
}

std::string ReadingPrefixOf(const api::MetricSource& source, const Symbol& ns) {
  if (IsOfResource(source)) return StrCat("unable to get metrics for resource ", source.name, ": ");
  if (source.type == "External") {
    return StrCat("unable to get external metric ", ns, '/', source.name, '/',
                  policy::DumpForm(source.selector), ": ");
  }
  std::string prefix = StrCat("unable to get metric ", source.name, ": ");
  if (source.type == "Pods") return prefix;
  return StrCat(prefix, source.object.kind, " on ", ns, ' ', source.object.name, '/');
}

}  // namespace

Milli SampleOf(const Amount& amount) {
  return std::clamp(amount.milli(), -kLargestSample, kLargestSample);
}

std::int32_t ToReplicas(double count) {
  return static_cast<std::int32_t>(std::clamp<double>(count, 0, INT32_MAX));
}

bool IsKnownType(const api::MetricSource& source) {
  return IsOfResource(source) || source.type == "Pods" || source.type == "Object" ||
         source.type == "External";
}

Status CheckMetric(const api::MetricSpec& metric) {
  const auto& [source, target_type, target] = metric;
  if (!IsKnownType(source)) {
    return Invalid(StrCat("unknown metric source type \"", source.type, '"'));
  }
  const bool by_average = GoesByAverage(metric);
  if (!by_average && IsOfResource(source)) {
    if (target.utilization > 0) return {};
    return Invalid("the target has neither an averageUtilization nor an averageValue");
  }
  if (!by_average && source.type == "Object" && target_type != "Value") {
    return Invalid("the target's type is neither Value nor AverageValue");
  }
  if ((by_average ? target.average : target.value) > Amount()) return {};
  return Invalid(
      StrCat("the target has no ", by_average ? "averageValue" : "value", " above zero"));
}

Result<Proposal> Propose(const api::MetricSpec& metric, const Result<Readings>& readings,
                         const Target& target, const Tuning& tuning, Time now) {
  const api::MetricSource& source = metric.source;
  if (Status usable = CheckMetric(metric); !usable.ok()) return usable;
  Result<Proposal> proposal;
  if (!readings) {
    proposal = Failed(ReadingPrefixOf(source, target.ns) + readings.error().message());
  } else if (IsOfResource(source) || source.type == "Pods") {
    proposal = PerPodMetric(metric, readings->by_pod).Propose(target, tuning, now);
  } else {
    proposal = ProposeFromTotal(metric, readings->total, target, tuning);
  }
  if (proposal || !IsOfResource(source)) return proposal;
  return proposal.error().In(
      StrCat("failed to get ", source.name, GoesByAverage(metric) ? " usage" : " utilization"));
}

std::string DescriptionOf(const api::MetricSpec& metric) {
  const api::MetricSource& source = metric.source;
  if (IsOfResource(source)) {
    if (GoesByAverage(metric)) return StrCat(source.name, " resource");
    return StrCat(source.name, source.type == "Resource" ? "" : " container",
                  " resource utilization (percentage of request)");
  }
  if (source.type == "Pods") return StrCat("pods metric ", source.name);
  if (source.type == "Object" && !GoesByAverage(metric)) {
    return StrCat(source.object.kind, " metric ", source.name);
  }
  return StrCat("external metric ", source.name, '(', policy::DumpForm(source.selector), ')');
}

std::string_view FailureReasonOf(const api::MetricSpec& metric) {
  const Symbol& type = metric.source.type;
  if (type == "Resource") return "FailedGetResourceMetric";
  if (type == "ContainerResource") return "FailedGetContainerResourceMetric";
  if (type == "Pods") return "FailedGetPodsMetric";
  if (type == "Object") return "FailedGetObjectMetric";
  return type == "External" ? "FailedGetExternalMetric" : "InvalidMetricSourceType";
}

std::string FailurePrefixOf(const api::MetricSpec& metric) {
  const auto failed = [](const auto&... what) { return StrCat("failed to get ", what..., ": "); };
  const auto& [type, name, container, selector, object] = metric.source;
  const bool by_average = GoesByAverage(metric);
  if (type == "Resource") return failed(name, " resource metric value");
  if (type == "ContainerResource") return failed(container, " container metric value");
  if (type == "Pods") return failed("pods metric value");
  if (type == "Object") {
    return failed("object metric value") + (by_average ? failed(name, " object metric") : "");
  }
  if (type != "External") return "";
  return failed(name, " external metric value") +
         (by_average ? failed(name, " external metric") : failed("external metric ", name));
}

}  // namespace skiff::controller::autoscaler
