#include "pkg/controller/services/endpointslice/controller.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "pkg/base/mutex.h"
#include "pkg/base/strings.h"
#include "pkg/controller/pod_indexes.h"
#include "pkg/controller/services/endpointslice/plan.h"
#include "pkg/controller/services/service_tracker.h"

namespace skiff::controller::endpointslice {
namespace {

using workqueue::Key;
using workqueue::Outcome;

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-service-endpoint-syncs",
     .key = "endpointSlice.workers",
     .preset = "5",
     .help = "How many Services have their EndpointSlices synced at once.",
     .min = 1,
     .max = 50,
     .configz = "EndpointSliceController.ConcurrentServiceEndpointSyncs"}};
constexpr settings::Setting<int> kMaxEntries{
    {.flag = "max-endpoints-per-slice",
     .key = "endpointSlice.maxEndpointsPerSlice",
     .preset = "100",
     .help = "The most endpoints that are put into one EndpointSlice.",
     .min = 1,
     .max = 1000,
     .configz = "EndpointSliceController.MaxEndpointsPerSlice"}};
constexpr settings::Setting<Duration> kBatchPeriod{
    {.flag = "endpointslice-updates-batch-period",
     .key = "endpointSlice.updatesBatchPeriod",
     .preset = "0s",
     .help = "How long a pod change waits for others before EndpointSlices are written.",
     .min = 0,
     .configz = "EndpointSliceController.EndpointUpdatesBatchPeriod"}};
constexpr settings::Setting<bool> kPreferSame{
    {.flag = "prefer-same-traffic-distribution",
     .key = "endpointSlice.preferSameTrafficDistribution",
     .preset = "true",
     .help = "Give hints for PreferSameZone and PreferSameNode. The feature gate "
             "PreferSameTrafficDistribution sets this too."}};

// A node's arrival queues the Service, so it need not be looked for often.
constexpr Duration kLongestWaitForNode = 1000s;

std::optional<Key> KeyOf(const api::EndpointSlice& slice) {
  return services::ServiceOf(slice, api::EndpointSlice::kSliceController);
}

// All under the empty key.
std::vector<cache::IndexKey> AutoHintKeys(const api::Service& service) {
  return std::vector<cache::IndexKey>(WantsAutoHints(service) ? 1 : 0);
}

metrics::Counter& SyncCounter(metrics::Registry& metrics, const std::string& result) {
  return metrics.GetCounter({.name = "endpoint_slice_controller_syncs",
                             .help = "Syncs of a Service's EndpointSlices, by result."},
                            {{"result", result}});
}

// What is reported about hints: Events when Auto starts and lapses, and metrics by mode.
class HintReporter {
 public:
  explicit HintReporter(Context& context) : events_(context.events) {
    for (const HintMode mode : {HintMode::kNone, HintMode::kAuto, HintMode::kPreferClose,
                                HintMode::kPreferSameZone, HintMode::kPreferSameNode}) {
      const std::string distribution(DistributionOf(mode));
      slices_changed_[mode] = &context.metrics.GetHistogram(
          {.name = "endpoint_slice_controller_endpointslices_changed_per_sync",
           .help = "EndpointSlices that a sync writes."},
          {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10},
          {{"topology", mode == HintMode::kAuto ? "Auto" : "Disabled"},
           {"traffic_distribution", distribution}});
      if (distribution.empty()) continue;
      services_[mode] = &context.metrics.GetGauge(
          {.name = "endpoint_slice_controller_services_count_by_traffic_distribution",
           .help = "Services whose hints follow a trafficDistribution."},
          {{"traffic_distribution", distribution}});
      services_[mode]->Set(0);
    }
  }

  void Report(const api::Service& service, HintMode mode, const Plan& plan) {
    State now{.mode = mode};
    for (const FamilyPlan& family : plan.families) {
      slices_changed_.at(mode)->Observe(static_cast<double>(family.writes.size()));
      if (mode == HintMode::kAuto && !family.auto_refusal) now.hinted.push_back(family.family);
    }
    const State before = Exchange(service.meta.key(), now);
    for (const FamilyPlan& family : plan.families) {
      const auto record = [&](bool enabled, std::string_view message) {
        events_.Record(
            {.object = api::ReferenceTo(api::Service::kResource, service.meta),
             .type = enabled ? client::kNormal : client::kWarning,
             .reason = enabled ? "TopologyAwareHintsEnabled" : "TopologyAwareHintsDisabled",
             .message = StrCat(message, ", addressType: ", family.family)});
      };
      const bool was_hinted = std::ranges::contains(before.hinted, family.family);
      if (family.auto_refusal) {
        record(false, *family.auto_refusal);
      } else if (mode == HintMode::kAuto && !was_hinted) {
        record(true, "Topology Aware Hints has been enabled");
      } else if (mode != HintMode::kAuto && was_hinted) {
        record(false, "Topology Aware Hints has been disabled");
      }
    }
  }

  void Forget(const Key& key) { Exchange(key, {}); }

 private:
  struct State {
    HintMode mode = HintMode::kNone;
    std::vector<Symbol> hinted;  // The families that have Auto hints.
  };

  State Exchange(const Key& key, const State& now) {
    const MutexLock lock(mutex_);
    State before = std::exchange(states_[key], now);
    if (now.mode == HintMode::kNone) states_.erase(key);
    if (services_.contains(before.mode)) services_.at(before.mode)->Decrement();
    if (services_.contains(now.mode)) services_.at(now.mode)->Increment();
    return before;
  }

  client::EventRecorder& events_;
  std::map<HintMode, metrics::Histogram*> slices_changed_;
  std::map<HintMode, metrics::Gauge*> services_;
  Mutex mutex_;
  std::unordered_map<Key, State> states_ GUARDED_BY(mutex_);
};

class SliceController final : public Controller {
 public:
  explicit SliceController(Context& context)
      : events_(context.events),
        max_entries_(static_cast<size_t>(context.settings.Get(kMaxEntries))),
        prefer_same_(context.settings.Get(kPreferSame)),
        foreign_change_delay_(
            std::max(context.settings.Get(kBatchPeriod), services::kForeignChangeDelay)),
        tracker_(context, context.settings.Get(kBatchPeriod)),
        pods_by_node_(IndexPodsByNode(tracker_.pods())),
        auto_services_(tracker_.services().AddIndex("auto-hints", &AutoHintKeys)),
        outputs_(
            context, &KeyOf,
            [this](const Key& key, bool) { loop_.queue().AddAfter(key, foreign_change_delay_); }),
        writer_(context.metrics, "endpoint_slice_controller_"),
        hint_reporter_(context),
        successes_(SyncCounter(context.metrics, "success")),
        stale_syncs_(SyncCounter(context.metrics, "stale")),
        errors_(SyncCounter(context.metrics, "error")),
        loop_(
            context,
            {.name = "endpoint_slice", .base_delay = 1s, .max_delay = services::kLongestRetryDelay},
            context.settings.Get(kWorkers), std::bind_front(&SliceController::Reconcile, this)) {
    tracker_.Feed(loop_);
    context.Require<api::Node>().AddHandler(std::bind_front(&SliceController::OnNode, this));
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  struct Failure {
    std::vector<std::string> errors;
    bool of_a_write = false;
  };

  void OnNode(const api::Node* before, const api::Node* after) {
    const bool updated = before != nullptr && after != nullptr;
    if (updated && before->labels == after->labels && before->ready == after->ready &&
        before->allocatable_millicores == after->allocatable_millicores) {
      return;
    }
    capacity_.Replace(before, after);
    Shares shares = capacity_.shares();
    const bool shares_changed = shares != topology_.shares;
    {
      const std::scoped_lock lock(topology_mutex_);
      topology_.shares = std::move(shares);
      if (after != nullptr) {
        topology_.zones[after->meta.name] = ZoneOf(*after);
      } else {
        topology_.zones.erase(before->meta.name);
      }
    }
    if (!loop_.queue().IsOpen()) return;
    if (after != nullptr && (before == nullptr || ZoneOf(*before) != ZoneOf(*after))) {
      for (const auto& pod : pods_by_node_.Lookup({.first = after->meta.name})) {
        tracker_.QueueSelecting(*pod);
      }
    }
    if (shares_changed) {
      for (const auto& service : auto_services_.Lookup({})) loop_.queue().Add(service->meta.key());
    }
  }

  Outcome Reconcile(const Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Service> service = tracker_.services().Find(key);
    if (service == nullptr) tracker_.Forget(key);
    if (service == nullptr || !services::SelectsPods(*service)) {
      hint_reporter_.Forget(key);
      writer_.SetTotals(key, {});
      successes_.Increment();
      return workqueue::Settled{};
    }
    if (const auto rest = tracker_.RestLeft(key)) return workqueue::Revisit{*rest};

    services::SliceOutputs::Sync sync(outputs_, key, stop);
    if (!sync.status().ok()) return workqueue::Retry{.cause = sync.status()};
    const auto [pods, trigger_time] = tracker_.Select(*service);
    const PlanOptions options{.max_entries = max_entries_,
                              .hints = HintModeOf(*service, prefer_same_),
                              .trigger_time = trigger_time};
    std::shared_lock lock(topology_mutex_);
    const Plan plan = PlanSlices(*service, pods, sync.current(), topology_, options);
    lock.unlock();
    writer_.SetTotals(key, plan.totals);
    hint_reporter_.Report(*service, options.hints, plan);

    const Failure failure = Carry(plan, key, sync);
    if (failure.errors.empty()) {
      if (sync.wrote()) tracker_.RestAfterWrite(key, pods.size());
      successes_.Increment();
      return workqueue::Settled{};
    }
    if (sync.outdated()) {
      stale_syncs_.Increment();
      return workqueue::Revisit{};
    }
    if (stop.stop_requested()) return workqueue::Retry{.cause = Cancelled()};
    return Fail(*service, failure);
  }

  // Sends the plan's writes, and returns all that makes the sync a failure.
  Failure Carry(const Plan& plan, const Key& key, services::SliceOutputs::Sync& sync) {
    std::vector<std::string> errors;
    for (const FamilyPlan& family : plan.families) {
      writer_.Observe(family.changes);
      const Status status = writer_.Send(family.writes, sync);
      if (services::NamespaceIsTerminating(status)) return {};
      if (!status.ok()) errors.push_back(status.message());
    }
    if (const Status status = writer_.Send(plan.former_families, sync); !status.ok()) {
      errors.push_back(status.message());
    }
    const bool of_a_write = !errors.empty();
    constexpr size_t kMostErrors = 5;  // A lost zone must not make an Event of a megabyte.
    for (const api::Ptr<api::Pod>& pod : plan.on_missing_nodes) {
      if (errors.size() == kMostErrors) break;
      errors.push_back(StrCat("skipping Pod ", pod->meta.name, " for Service ", key.ToString(),
                              ": Node ", pod->node_name, " Not Found"));
    }
    return {.errors = std::move(errors), .of_a_write = of_a_write};
  }

  Outcome Fail(const api::Service& service, const Failure& failure) {
    const std::vector<std::string>& errors = failure.errors;
    const std::string all = errors.size() == 1 ? errors[0] : StrCat('[', Join(errors, ", "), ']');
    errors_.Increment();
    events_.Record({.object = api::ReferenceTo(api::Service::kResource, service.meta),
                    .type = client::kWarning,
                    .reason = "FailedToUpdateEndpointSlices",
                    .message = StrCat("Error updating Endpoint Slices for Service ",
                                      service.meta.key().ToString(), ": ", all)});
    return workqueue::Retry{
        .cause = Failed(all),
        .max_delay = failure.of_a_write ? services::kLongestRetryDelay : kLongestWaitForNode};
  }

  client::EventRecorder& events_;
  const size_t max_entries_;
  const bool prefer_same_;
  const Duration foreign_change_delay_;
  services::ServiceTracker tracker_;
  const cache::Index<api::Pod> pods_by_node_;
  const cache::Index<api::Service> auto_services_;
  services::SliceOutputs outputs_;
  services::SliceWriter writer_;
  HintReporter hint_reporter_;
  metrics::Counter& successes_;
  metrics::Counter& stale_syncs_;
  metrics::Counter& errors_;

  // Only the node handler writes these two, so it reads them without the lock.
  ZoneCapacity capacity_;
  Topology topology_;
  std::shared_mutex topology_mutex_;

  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {
      .name = "endpointslice-controller",
      .alias = "endpointslice",
      .client_name = "endpointslice-controller",
      .event_source = "endpoint-slice-controller",
      .settings = {kWorkers, kMaxEntries, kBatchPeriod, kPreferSame},
      .create = &Create<SliceController>,
      .rights = {ToWatch("", {"services", "pods", "nodes"}),
                 ToWatch("discovery.k8s.io", {"endpointslices"}),
                 {"discovery.k8s.io", {"endpointslices"}, {"get", "create", "update", "delete"}},
                 {"", {"services/finalizers"}, {"update"}},
                 ToRecordEvents()}};
}

}  // namespace skiff::controller::endpointslice
