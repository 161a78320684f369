#include "pkg/controller/policy/autoscaler/pass.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"
#include "pkg/controller/policy/selectors.h"
#include "pkg/controller/policy/status_writes.h"

namespace skiff::controller::autoscaler {
namespace {

// A slow API server can stretch a pass for minutes, and the load may be back by then.
constexpr Duration kReadingsLifetime = 8s;

struct CountAndTime {
  metrics::Family count;
  metrics::Family seconds;
};
constexpr CountAndTime kPasses{
    {"horizontal_pod_autoscaler_controller_reconciliations_total", "Passes over an autoscaler."},
    {"horizontal_pod_autoscaler_controller_reconciliation_duration_seconds",
     "How long a pass over an autoscaler took."}};
constexpr CountAndTime kProposals{
    {"horizontal_pod_autoscaler_controller_metric_computation_total",
     "Sizes that were worked out from a metric."},
    {"horizontal_pod_autoscaler_controller_metric_computation_duration_seconds",
     "How long it took to read a metric."}};

void Observe(metrics::Registry& registry, const CountAndTime& families,
             const metrics::Labels& labels, Duration took) {
  registry.GetCounter(families.count, labels).Increment();
  registry.GetHistogram(families.seconds, metrics::ExponentialBuckets(0.001, 2, 15), labels)
      .Observe(ToSeconds(took));
}

const char* ActionOf(std::int32_t from, std::int32_t to) {
  return to == from ? "none" : to > from ? "scale_up" : "scale_down";
}

std::string NewSize(const Decision& decision) {
  return StrCat("New size: ", decision.size.value(), "; reason: ", decision.why);
}

Decision RefuseSelector(std::string_view reason, std::string_view message, Warning warning) {
  Decision decision{.warnings = {warning}};
  decision.Fail(reason, message, std::move(warning.message));
  return decision;
}

}  // namespace

Surroundings::Surroundings(Context& context, const Tuning& tuning, Duration sync_period)
    : tuning(tuning),
      clock(context.clock),
      registry(context.metrics),
      client(context.client),
      events(context.events),
      autoscalers(context),
      pods(context.Require<api::Pod>()),
      served(context.discovery, context.clock),
      metrics(context.client, context.discovery, served, context.clock,
              std::min(sync_period, policy::ServedResources::kMaxAge)) {}

Pass::Pass(Surroundings& all, api::Ptr<Autoscaler> autoscaler, std::stop_token stop)
    : all_(all),
      autoscaler_(std::move(autoscaler)),
      spec_(autoscaler_->spec),
      stop_(std::move(stop)),
      history_(all.memory.HistoryOf(autoscaler_->meta)) {}

Status Pass::Run() {
  const Instant began = all_.clock.Now();
  Status written = RunSteps();
  Observe(all_.registry, kPasses,
          {{"action", std::string(action_)}, {"error", std::string(error_)}},
          all_.clock.Now() - began);
  return written;
}

Status Pass::RunSteps() {
  api::AutoscalerStatus status = autoscaler_->status;
  if (const Status read = ReadScale(); !read.ok()) {
    Decision failure{.warnings = {{"FailedGetScale", read.message()}}};
    failure.Set(
        kAbleToScale, false, "FailedGetScale",
        "the HPA controller was unable to get the target's current scale: " + read.message());
    return Conclude(failure, std::move(status));
  }
  const std::int32_t current = scale_.replicas;
  // What was recommended before this process began is unknown, so nothing falls for a window.
  if (history_.recommendations.empty()) {
    history_.Recommend(current, spec_, all_.tuning, all_.clock.Now());
  }

  std::optional<Decision> by_bounds = DecideByBounds(spec_, current);
  Decision decision = by_bounds ? std::move(*by_bounds) : DecideByMetrics();
  if (decision.size && decision.size != current) {
    const Scaling scaling = Rescale(decision);
    if (scaling == Scaling::kOvertaken) return {};
    if (scaling == Scaling::kDone) status.last_scale_time = all_.clock.WallNow();
  }
  if (decision.conditions.empty() || decision.conditions.front().type != kAbleToScale) {
    decision.conditions.insert(
        decision.conditions.begin(),
        {.type = kAbleToScale,
         .status = "True",
         .reason = "SucceededGetScale",
         .message = "the HPA controller was able to get the target's current scale"});
  }
  status.current = current;
  status.desired = decision.size.value_or(status.desired);
  status.metrics = decision.metrics;
  return Conclude(decision, std::move(status));
}

Status Pass::ReadScale() {
  const api::KindAndName& target = spec_.target;
  if (std::ranges::count(target.api_version.view(), '/') > 1) {
    error_ = "spec";
    return Invalid(StrCat("unexpected GroupVersion string: ", target.api_version));
  }
  Result<api::Resource> resource =
      all_.served.FindKind(api::GroupOf(target.api_version), "", target.kind, stop_);
  if (!resource) return resource.error();
  resource_ = std::move(*resource);
  Result<policy::Scale> scale = policy::ReadScale(all_.client, resource_, TargetKey(), stop_);
  if (!scale) return scale.error();
  scale_ = std::move(*scale);
  Result<api::LabelSelector> selector = policy::ParseSelector(scale_.selector);
  if (!selector) return selector.error().In("status.selector");
  selector_ = std::move(*selector);
  return {};
}

Decision Pass::DecideByMetrics() {
  if (selector_.empty()) {
    return RefuseSelector("InvalidSelector", "the HPA target's scale is missing a selector",
                          {"SelectorRequired", "selector is required"});
  }
  const Symbol ns = autoscaler_->meta.ns;
  const std::string query = policy::QueryForm(selector_);
  Target target{.ns = ns,
                .current = scale_.replicas,
                .status_replicas = scale_.status_replicas,
                .pods = all_.pods.Find(ns, selector_)};
  const std::vector<std::string> claimants =
      all_.memory.Claim(autoscaler_->meta.key(), selector_, target.pods);
  if (claimants.size() > 1) {
    const std::string message =
        StrCat("pods by selector ", query, " are controlled by multiple HPAs: [",
               Join(claimants, " "), ']');
    return RefuseSelector("AmbiguousSelector", message, {"AmbiguousSelector", message});
  }

  std::vector<Result<Readings>> readings;
  std::vector<Duration> took;
  for (const api::MetricSpec& metric : spec_.metrics) {
    const Instant began = all_.clock.Now();
    const Status usable = CheckMetric(metric);
    readings.push_back(usable.ok() ? all_.metrics.Read(metric.source, ns, query, stop_) : usable);
    took.push_back(all_.clock.Now() - began);
  }
  metrics_read_ = all_.clock.SinceBoot();
  std::vector<Result<Proposal>> proposals;
  const auto decide = [&] {
    proposals.clear();
    for (size_t i = 0; i < readings.size(); ++i) {
      proposals.push_back(
          Propose(spec_.metrics[i], readings[i], target, all_.tuning, all_.clock.WallNow()));
    }
    return Decide(spec_, target.current, proposals, history_, all_.tuning, all_.clock.Now());
  };
  Decision decision = decide();
  // A cache that lacks some of the pods would take the load for less than it is.
  if (decision.size && decision.size < target.current) {
    if (Result<Pods> live = all_.client.List<api::Pod>({.ns = ns, .labels = query}, stop_)) {
      target.pods = std::move(*live);
      decision = decide();
    } else {
      FailToRescale(decision, live.error().In("cannot confirm the target's pods"));
      decision.recommendation.reset();
    }
  }
  if (decision.recommendation) {
    history_.Recommend(*decision.recommendation, spec_, all_.tuning, all_.clock.Now());
  }

  for (size_t i = 0; i < proposals.size(); ++i) {
    const api::MetricSource& source = spec_.metrics[i].source;
    const std::int32_t stored = autoscaler_->status.current;
    const char* error = proposals[i] ? "none" : IsKnownType(source) ? "internal" : "spec";
    if (error_ == "none") error_ = error;
    Observe(all_.registry, kProposals,
            {{"action", ActionOf(stored, proposals[i] ? proposals[i]->replicas : stored)},
             {"error", error},
             {"metric_type", source.type.str()}},
            took[i]);
  }
  return decision;
}

Pass::Scaling Pass::Rescale(Decision& decision) {
  Result<Scaling> scaling;
  const Status outcome = RetryOnConflict([&](bool again) {
    scaling = TryToRescale(decision, again);
    return scaling.status();
  });
  if (!outcome.ok()) {
    FailToRescale(decision, outcome);
    return Scaling::kFailed;
  }
  if (*scaling == Scaling::kOvertaken) return *scaling;
  decision.Set(
      kAbleToScale, true, "SucceededRescale",
      StrCat("the HPA controller was able to update the target scale to ", decision.size.value()));
  Record(client::kNormal, "SuccessfulRescale", NewSize(decision));
  return *scaling;
}

Result<Pass::Scaling> Pass::TryToRescale(const Decision& decision, bool again) {
  if (again) {
    Result<policy::Scale> scale = policy::ReadScale(all_.client, resource_, TargetKey(), stop_);
    if (scale.status().ProvesAbsent(spec_.target.name)) return Scaling::kOvertaken;
    if (!scale) return scale.error();
    if (scale->uid != scale_.uid || scale->replicas != scale_.replicas) return Scaling::kOvertaken;
    scale_ = std::move(*scale);
  }
  const Result<api::Ptr<Autoscaler>> live = all_.autoscalers.Get(autoscaler_->meta.key(), stop_);
  if (live.status().ProvesAbsent(autoscaler_->meta.name)) return Scaling::kOvertaken;
  if (!live) return live.error();
  if ((*live)->meta.uid != autoscaler_->meta.uid || (*live)->spec != spec_) {
    return Scaling::kOvertaken;
  }
  autoscaler_ = *live;

  const std::int32_t size = decision.size.value();
  if (size < scale_.replicas && metrics_read_ &&
      all_.clock.SinceBoot() - *metrics_read_ > kReadingsLifetime) {
    return Failed("the API server is so slow that the metrics are too old to scale down by");
  }
  const Status outcome =
      policy::WriteScale(all_.client, resource_, TargetKey(), scale_, size,
                         StrCat("from ", scale_.replicas, " to ", size, ": ", decision.why), stop_);
  const bool written = outcome.ok() && !all_.client.dry_run();
  if (written) action_ = ActionOf(scale_.replicas, size);
  if (spec_.behavior && (written || (LeavesDoubt(outcome) && !outcome.IsConflict()))) {
    history_.Remember({.at = all_.clock.Now(), .by = size - scale_.replicas, .certain = written});
  }
  if (!outcome.ok()) return outcome;
  return Scaling::kDone;
}

void Pass::FailToRescale(Decision& decision, const Status& cause) {
  decision.warnings.push_back(
      {"FailedRescale", StrCat(NewSize(decision), "; error: ", cause.message())});
  decision.Set(kAbleToScale, false, "FailedUpdateScale",
               "the HPA controller was unable to update the target scale: " + cause.message());
  decision.size.reset();
}

Status Pass::Conclude(const Decision& decision, api::AutoscalerStatus status) {
  if (stop_.stop_requested()) return Cancelled();
  for (const auto& [reason, message] : decision.warnings) Record(client::kWarning, reason, message);
  for (const api::AutoscalerCondition& condition : decision.conditions) {
    policy::SetCondition(status.conditions, condition, all_.clock.WallNow());
  }
  Status written = policy::WriteStatus(all_.client, all_.autoscalers, *autoscaler_, status,
                                       "its status is out of date", stop_);
  if (!written.ok()) Record(client::kWarning, "FailedUpdateStatus", written.message());
  return written;
}

void Pass::Record(std::string_view type, std::string_view reason, std::string message) {
  if (type == client::kWarning && error_ == "none") error_ = "internal";
  all_.events.Record({.object = api::ReferenceTo(Autoscaler::kResource, autoscaler_->meta),
                      .type = type,
                      .reason = reason,
                      .message = std::move(message)});
}

}  // namespace skiff::controller::autoscaler
