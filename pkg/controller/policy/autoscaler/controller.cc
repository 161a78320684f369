#include "pkg/controller/policy/autoscaler/controller.h"

#include "pkg/base/failure_log.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/policy/autoscaler/pass.h"

namespace skiff::controller::autoscaler {
namespace {

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-horizontal-pod-autoscaler-syncs",
     .key = "autoscaler.workers",
     .preset = "5",
     .help = "How many HorizontalPodAutoscalers are synced at once.",
     .min = 1,
     .configz = "HPAController.ConcurrentHorizontalPodAutoscalerSyncs"}};
constexpr settings::Setting<Duration> kSyncPeriod{
    {.flag = "horizontal-pod-autoscaler-sync-period",
     .key = "autoscaler.syncPeriod",
     .preset = "15s",
     .help = "The pause between two looks at an autoscaler's metrics.",
     .min = 0.001,
     .configz = "HPAController.HorizontalPodAutoscalerSyncPeriod"}};
constexpr settings::Setting<double> kTolerance{
    {.flag = "horizontal-pod-autoscaler-tolerance",
     .key = "autoscaler.tolerance",
     .preset = "0.1",
     .help = "By what share a metric may miss its target before the size changes.",
     .min = 0,
     .configz = "HPAController.HorizontalPodAutoscalerTolerance"}};
constexpr settings::Setting<Duration> kDownscaleWindow{
    {.flag = "horizontal-pod-autoscaler-downscale-stabilization",
     .key = "autoscaler.downscaleStabilization",
     .preset = "5m",
     .help = "For how long a higher recommendation keeps the size from falling.",
     .min = 0,
     .configz = "HPAController.HorizontalPodAutoscalerDownscaleStabilizationWindow"}};
constexpr settings::Setting<Duration> kCpuInitialization{
    {.flag = "horizontal-pod-autoscaler-cpu-initialization-period",
     .key = "autoscaler.cpuInitializationPeriod",
     .preset = "5m",
     .help = "For how long after its start a pod's CPU counts only if it was ready throughout the "
             "sample.",
     .min = 0,
     .configz = "HPAController.HorizontalPodAutoscalerCPUInitializationPeriod"}};
constexpr settings::Setting<Duration> kReadinessDelay{
    {.flag = "horizontal-pod-autoscaler-initial-readiness-delay",
     .key = "autoscaler.initialReadinessDelay",
     .preset = "30s",
     .help = "A pod that turned unready so soon after its start is taken never to have been ready.",
     .min = 0,
     .configz = "HPAController.HorizontalPodAutoscalerInitialReadinessDelay"}};

class AutoscalerController final : public Controller {
 public:
  explicit AutoscalerController(Context& context)
      : sync_period_(context.settings.Get(kSyncPeriod)),
        failures_(context.clock),
        all_(context,
             {.tolerance = context.settings.Get(kTolerance),
              .cpu_initialization = context.settings.Get(kCpuInitialization),
              .readiness_delay = context.settings.Get(kReadinessDelay),
              .downscale_window = context.settings.Get(kDownscaleWindow)},
             sync_period_),
        loop_(context, {.name = "horizontalpodautoscaler"}, context.settings.Get(kWorkers),
              std::bind_front(&AutoscalerController::Reconcile, this)) {
    // Not For: a resync would add a pass, and each pass may double the size.
    loop_.Watches(
        all_.autoscalers.cache(),
        [](const Autoscaler& autoscaler) { return ControlLoop::Keys{autoscaler.meta.key()}; },
        {.on_update = Changed(&Autoscaler::spec)});
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    api::Ptr<Autoscaler> autoscaler = all_.autoscalers.Find(key);
    if (!autoscaler) {
      all_.memory.Forget(key);
      return workqueue::Settled{};
    }
    const Status written = Pass(all_, std::move(autoscaler), stop).Run();
    if (!written.IsConflict()) failures_.Failed("autoscaler " + key.ToString(), written);
    return workqueue::Revisit{sync_period_};
  }

  const Duration sync_period_;
  FailureLog failures_;
  Surroundings all_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "horizontal-pod-autoscaler-controller",
          .alias = "horizontalpodautoscaling",
          .client_name = "horizontal-pod-autoscaler",
          .event_source = "horizontal-pod-autoscaler",
          .settings = {kWorkers, kSyncPeriod, kTolerance, kDownscaleWindow, kCpuInitialization,
                       kReadinessDelay},
          .create = &Create<AutoscalerController>,
          .rights = {ToWatch("autoscaling", {"horizontalpodautoscalers"}),
                     ToWatch("", {"pods"}),
                     {"autoscaling", {"horizontalpodautoscalers"}, {"get"}},
                     {"autoscaling", {"horizontalpodautoscalers/status"}, {"update"}},
                     {"*", {"*/scale"}, {"get", "update"}},
                     {"metrics.k8s.io", {"pods"}, {"list"}},
                     {"custom.metrics.k8s.io", {"*"}, {"get", "list"}},
                     {"external.metrics.k8s.io", {"*"}, {"get", "list"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::autoscaler
