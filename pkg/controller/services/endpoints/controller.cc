#include "pkg/controller/services/endpoints/controller.h"

#include <unordered_set>

#include "pkg/base/mutex.h"
#include "pkg/base/strings.h"
#include "pkg/controller/services/endpoints/plan.h"
#include "pkg/controller/services/outputs.h"
#include "pkg/controller/services/service_tracker.h"

namespace skiff::controller::endpoints {
namespace {

using workqueue::Key;
using workqueue::Outcome;
using Outputs = services::Outputs<api::Endpoints>;

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-endpoint-syncs",
     .key = "endpoints.workers",
     .preset = "5",
     .help = "How many Services have their Endpoints synced at once.",
     .min = 1,
     .configz = "EndpointController.ConcurrentEndpointSyncs"}};
constexpr settings::Setting<Duration> kBatchPeriod{
    {.flag = "endpoint-updates-batch-period",
     .key = "endpoints.updatesBatchPeriod",
     .preset = "0s",
     .help = "How long a pod change waits for others before Endpoints are written.",
     .min = 0,
     .configz = "EndpointController.EndpointUpdatesBatchPeriod"}};

std::optional<Key> KeyOf(const api::Endpoints& endpoints) { return endpoints.meta.key(); }

class EndpointsController final : public Controller {
 public:
  explicit EndpointsController(Context& context)
      : client_(context.client),
        events_(context.events),
        tracker_(context, context.settings.Get(kBatchPeriod)),
        outputs_(context, &KeyOf,
                 [this](const Key& key, bool deleted) { OnForeignChange(key, deleted); }),
        loop_(context, {.name = "endpoint", .max_delay = services::kLongestRetryDelay},
              context.settings.Get(kWorkers),
              std::bind_front(&EndpointsController::Reconcile, this)) {
    tracker_.Feed(loop_);
  }

  void Run(const std::stop_token& stop) override {
    loop_.Start(stop);
    QueueLeftovers();
  }

 private:
  // Only at the start: later on, people create Endpoints before their Service.
  void QueueLeftovers() {
    for (const api::Ptr<api::Endpoints>& endpoints : outputs_.cached().List()) {
      const Key key = endpoints->meta.key();
      if (tracker_.services().Find(key) == nullptr &&
          !endpoints->annotations.Has(services::kLeaderAnnotation)) {
        loop_.queue().Add(key);
      }
    }
  }

  void OnForeignChange(const Key& key, bool deleted) {
    const api::Ptr<api::Service> service = tracker_.services().Find(key);
    if (service == nullptr || !services::SelectsPods(*service)) return;
    if (deleted) {
      loop_.queue().Add(key);
    } else if (loop_.queue().IsOpen()) {
      NoteEdit(key);
      loop_.queue().AddAfter(key, services::kForeignChangeDelay);
    }
  }

  void NoteEdit(const Key& key) {
    const MutexLock lock(edited_mutex_);
    edited_.insert(key);
  }

  bool TakeEdit(const Key& key) {
    const MutexLock lock(edited_mutex_);
    return edited_.erase(key) > 0;
  }

  // People take a Service's selector away and then write its Endpoints. The cache may show the
  // second step first, and nothing would bring back what we overwrote.
  Status ConfirmSelector(const Key& key, const std::stop_token& stop) {
    const Result<api::Ptr<api::Service>> live = client_.Get<api::Service>(key, stop);
    if (live && !services::SelectsPods(**live)) return Failed("the cached Service is out of date");
    return live.status();
  }

  Outcome Reconcile(const Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Service> service = tracker_.services().Find(key);
    if (service == nullptr || !services::SelectsPods(*service)) TakeEdit(key);
    if (service == nullptr) {
      tracker_.Forget(key);
      return DeleteLeftover(key, stop);
    }
    if (!services::SelectsPods(*service)) return workqueue::Settled{};
    if (const auto rest = tracker_.RestLeft(key)) return workqueue::Revisit{*rest};

    Outputs::Sync sync(outputs_, key, stop);
    if (!sync.status().ok()) return workqueue::Retry{.cause = sync.status()};
    const api::Endpoints* stored = sync.current().empty() ? nullptr : sync.current()[0].get();
    const auto [pods, trigger_time] = tracker_.Select(*service);
    const std::optional<Write> write = PlanEndpoints(*service, pods, stored, trigger_time);
    const bool edited = TakeEdit(key) || sync.listed();
    if (!write) return workqueue::Settled{};
    if (const Status confirmed = edited ? ConfirmSelector(key, stop) : Status(); !confirmed.ok()) {
      NoteEdit(key);
      return workqueue::Retry{.cause = confirmed};
    }

    const Status status = stored == nullptr ? sync.Create(write->endpoints, write->reason)
                                            : sync.Update(write->endpoints, write->reason);
    if (status.ok()) tracker_.RestAfterWrite(key, pods.size());
    if (status.ok() || services::NamespaceIsTerminating(status)) return workqueue::Settled{};
    if (edited || sync.outdated()) NoteEdit(key);
    if (sync.outdated()) return workqueue::Revisit{};
    if (status.fault() != Fault::kCancelled) {
      ReportFailure(write->endpoints.meta, stored == nullptr, status);
    }
    return workqueue::Retry{.cause = status};
  }

  Outcome DeleteLeftover(const Key& key, const std::stop_token& stop) {
    Outputs::Sync sync(outputs_, key, stop);
    if (!sync.status().ok()) return workqueue::Retry{.cause = sync.status()};
    // A namesake is somebody's new object, whose Service is still to come.
    if (sync.current().empty() || sync.current()[0]->meta.terminating() || sync.replaced()) {
      return workqueue::Settled{};
    }
    // The cache may not have seen a new Service yet, whose Endpoints these are.
    const Status service = client_.Get<api::Service>(key, stop).status();
    if (!service.ProvesAbsent(key.name)) return workqueue::SettledIfOk(service);
    const Status status = sync.Delete(*sync.current()[0], "its Service does not exist");
    if (!sync.outdated()) return workqueue::SettledIfOk(status);
    return sync.replaced() ? Outcome(workqueue::Settled{}) : Outcome(workqueue::Revisit{});
  }

  void ReportFailure(const api::ObjectMeta& meta, bool creating, const Status& status) {
    events_.Record({.object = api::ReferenceTo(api::Endpoints::kResource, meta),
                    .type = client::kWarning,
                    .reason = creating ? "FailedToCreateEndpoint" : "FailedToUpdateEndpoint",
                    .message = StrCat(creating ? "Failed to create endpoint for service "
                                               : "Failed to update endpoint ",
                                      meta.key().ToString(), ": ", status.message())});
  }

  client::Client& client_;
  client::EventRecorder& events_;
  services::ServiceTracker tracker_;
  Mutex edited_mutex_;
  std::unordered_set<Key> edited_
      GUARDED_BY(edited_mutex_);  // By somebody else, and not yet synced.
  Outputs outputs_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "endpoints-controller",
          .alias = "endpoint",
          .client_name = "endpoint-controller",
          .event_source = "endpoint-controller",
          .settings = {kWorkers, kBatchPeriod},
          .create = &Create<EndpointsController>,
          .rights = {ToWatch("", {"services", "pods", "endpoints"}),
                     {"", {"services", "endpoints"}, {"get"}},
                     {"", {"endpoints"}, {"create", "update", "delete"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::endpoints
