#pragma once

#include <string>
#include <string_view>

#include "pkg/controller/overlay.h"
#include "pkg/controller/policy/autoscaler/memory.h"
#include "pkg/controller/policy/autoscaler/metrics_client.h"
#include "pkg/controller/policy/autoscaler/plan.h"
#include "pkg/controller/policy/pod_finder.h"
#include "pkg/controller/policy/scale.h"

namespace skiff::controller::autoscaler {

using Autoscaler = api::HorizontalPodAutoscaler;

// What all passes share.
struct Surroundings {
  Surroundings(Context& context, const Tuning& tuning, Duration sync_period);

  const Tuning tuning;
  Clock& clock;
  metrics::Registry& registry;
  client::Client& client;
  client::EventRecorder& events;
  Overlay<Autoscaler> autoscalers;
  const policy::PodFinder pods;
  policy::ServedResources served;
  MetricsClient metrics;
  Memory memory;
};

// One look at one autoscaler, from reading its target's scale to writing its status.
class Pass {
 public:
  Pass(Surroundings& all, api::Ptr<Autoscaler> autoscaler, std::stop_token stop);

  // Returns the outcome of the status write. All else is told in conditions and Events.
  Status Run();

 private:
  enum class Scaling : std::uint8_t { kDone, kFailed, kOvertaken };

  Status RunSteps();
  Status ReadScale();
  Decision DecideByMetrics();
  Scaling Rescale(Decision& decision);
  Result<Scaling> TryToRescale(const Decision& decision, bool again);
  void FailToRescale(Decision& decision, const Status& cause);
  Status Conclude(const Decision& decision, api::AutoscalerStatus status);
  void Record(std::string_view type, std::string_view reason, std::string message);

  api::ObjectKey TargetKey() const { return {autoscaler_->meta.ns, spec_.target.name}; }

  Surroundings& all_;
  api::Ptr<Autoscaler> autoscaler_;  // The latest copy, of the same UID and spec.
  const api::AutoscalerSpec spec_;
  const std::stop_token stop_;
  History& history_;

  api::Resource resource_;
  policy::Scale scale_;
  api::LabelSelector selector_;
  std::optional<Duration> metrics_read_;  // By Clock::SinceBoot.
  // For the metrics.
  std::string_view action_ = "none";
  std::string_view error_ = "none";
};

}  // namespace skiff::controller::autoscaler
