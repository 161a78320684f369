#include "pkg/controller/services/endpointslicemirroring/controller.h"

#include "pkg/base/strings.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/services/endpointslicemirroring/plan.h"

namespace skiff::controller::endpointslicemirroring {
namespace {

using workqueue::Key;
using workqueue::Outcome;

constexpr settings::Setting<int> kWorkers{
    {.flag = "mirroring-concurrent-service-endpoint-syncs",
     .key = "endpointSliceMirroring.workers",
     .preset = "5",
     .help = "How many Endpoints objects are mirrored at once.",
     .min = 1,
     .max = 50,
     .configz = "EndpointSliceMirroringController.MirroringConcurrentServiceEndpointSyncs"}};
constexpr settings::Setting<int> kMaxPerSubset{
    {.flag = "mirroring-max-endpoints-per-subset",
     .key = "endpointSliceMirroring.maxEndpointsPerSubset",
     .preset = "1000",
     .help = "The most addresses of one Endpoints subset that are mirrored.",
     .min = 1,
     .max = 1000,
     .configz = "EndpointSliceMirroringController.MirroringMaxEndpointsPerSubset"}};
constexpr settings::Setting<Duration> kBatchPeriod{
    {.flag = "mirroring-endpointslice-updates-batch-period",
     .key = "endpointSliceMirroring.updatesBatchPeriod",
     .preset = "0s",
     .help = "How long somebody else's change to a mirrored EndpointSlice waits for its repair.",
     .min = 0,
     .configz = "EndpointSliceMirroringController.MirroringEndpointUpdatesBatchPeriod"}};

std::optional<Key> KeyOf(const api::EndpointSlice& slice) {
  return services::ServiceOf(slice, api::EndpointSlice::kMirroringController);
}

ControlLoop::Keys KeyIfSelectorless(const api::Service* service) {
  if (service == nullptr || !service->selector.empty()) return {};
  return {service->meta.key()};
}

class MirroringController final : public Controller {
 public:
  explicit MirroringController(Context& context)
      : clock_(context.clock),
        events_(context.events),
        max_per_subset_(static_cast<size_t>(context.settings.Get(kMaxPerSubset))),
        batch_period_(context.settings.Get(kBatchPeriod)),
        services_(context.Require<api::Service>()),
        endpoints_(context.Require<api::Endpoints>()),
        outputs_(context, &KeyOf,
                 [this](const Key& key, bool) { loop_.queue().AddAfter(key, batch_period_); }),
        writer_(context.metrics, "endpoint_slice_mirroring_controller_"),
        updated_(context.metrics.GetHistogram(
            {.name = "endpoint_slice_mirroring_controller_endpoints_updated_per_sync",
             .help = "Endpoints that a sync changes."},
            services::EntryBuckets())),
        skipped_(context.metrics.GetHistogram(
            {.name = "endpoint_slice_mirroring_controller_addresses_skipped_per_sync",
             .help = "Addresses that a sync leaves out, as invalid or over the limit."},
            services::EntryBuckets())),
        seconds_(context.metrics.GetHistogram(
            {.name = "endpoint_slice_mirroring_controller_endpoints_sync_duration",
             .help = "Seconds that a sync takes."},
            metrics::ExponentialBuckets(0.001, 2, 15))),
        loop_(context,
              {.name = "endpoint_slice_mirroring",
               .base_delay = 1s,
               .max_delay = services::kLongestRetryDelay},
              context.settings.Get(kWorkers),
              std::bind_front(&MirroringController::Reconcile, this)) {
    const auto selector_came_or_went = [](const api::Service& before, const api::Service& after) {
      return before.selector.empty() != after.selector.empty();
    };
    loop_.Watches(services_,
                  [](const api::Service& service) { return KeyIfSelectorless(&service); },
                  {.on_update = selector_came_or_went});
    loop_.Watches(endpoints_,
                  [this](const api::Endpoints& endpoints) {
                    return KeyIfSelectorless(services_.Find(endpoints.meta.key()).get());
                  },
                  {.replay = false});
  }

  void Run(const std::stop_token& stop) override {
    loop_.Start(stop);
    // Their Service may have gone, or got a selector, while nobody led.
    for (const api::Ptr<api::EndpointSlice>& slice : outputs_.cached().List()) {
      if (const std::optional<Key> key = KeyOf(*slice)) loop_.queue().Add(*key);
    }
  }

 private:
  Outcome Reconcile(const Key& key, const std::stop_token& stop) {
    const Instant start = clock_.Now();
    services::SliceOutputs::Sync sync(outputs_, key, stop);
    if (!sync.status().ok()) return workqueue::Retry{.cause = sync.status()};
    const api::Ptr<api::Endpoints> endpoints = endpoints_.Find(key);
    const bool mirrored = ShouldMirror(services_.Find(key).get(), endpoints.get());
    const Plan plan = mirrored ? PlanMirror(*endpoints, sync.current(), max_per_subset_)
                               : PlanRemoval(sync.current());
    writer_.SetTotals(key, plan.totals);
    if (mirrored) Report(*endpoints, plan);

    Status failure;
    for (const auto& [family, writes] : plan.families) {
      if (Status status = writer_.Send(writes, sync); !status.ok()) failure = std::move(status);
      if (services::NamespaceIsTerminating(failure)) break;
    }
    seconds_.Observe(ToSeconds(clock_.Now() - start));
    if (services::NamespaceIsTerminating(failure)) return workqueue::Settled{};
    if (sync.outdated()) return workqueue::Revisit{};
    return workqueue::SettledIfOk(failure);
  }

  void Report(const api::Endpoints& endpoints, const Plan& plan) {
    writer_.Observe(plan.changes);
    updated_.Observe(static_cast<double>(plan.changes.updated));
    skipped_.Observe(static_cast<double>(plan.skipped));
    const auto warn = [&](std::string_view reason, std::string message) {
      events_.Record({.object = api::ReferenceTo(api::Endpoints::kResource, endpoints.meta),
                      .type = client::kWarning,
                      .reason = reason,
                      .message = std::move(message)});
    };
    if (plan.invalid > 0) {
      warn("InvalidIPAddress", StrCat("Skipped ", plan.invalid,
                                      " invalid IP addresses when mirroring to EndpointSlices"));
    }
    if (plan.skipped > plan.invalid) {
      warn("TooManyAddressesToMirror",
           StrCat("A max of ", max_per_subset_,
                  " addresses can be mirrored to EndpointSlices per Endpoints subset. ",
                  plan.skipped, " addresses were skipped"));
    }
  }

  Clock& clock_;
  client::EventRecorder& events_;
  const size_t max_per_subset_;
  const Duration batch_period_;
  const cache::Lister<api::Service> services_;
  const cache::Lister<api::Endpoints> endpoints_;
  services::SliceOutputs outputs_;
  services::SliceWriter writer_;
  metrics::Histogram& updated_;
  metrics::Histogram& skipped_;
  metrics::Histogram& seconds_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {
      .name = "endpointslice-mirroring-controller",
      .alias = "endpointslicemirroring",
      .client_name = "endpointslicemirroring-controller",
      .event_source = "endpoint-slice-mirroring-controller",
      .settings = {kWorkers, kMaxPerSubset, kBatchPeriod},
      .create = &Create<MirroringController>,
      .rights = {ToWatch("", {"services", "endpoints"}),
                 ToWatch("discovery.k8s.io", {"endpointslices"}),
                 {"discovery.k8s.io", {"endpointslices"}, {"get", "create", "update", "delete"}},
                 {"", {"endpoints/finalizers"}, {"update"}},
                 ToRecordEvents()}};
}

}  // namespace skiff::controller::endpointslicemirroring
