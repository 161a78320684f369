#include "pkg/controller/storage/attachdetach/controller.h"

#include <glog/logging.h>

#include <unordered_map>
#include <unordered_set>

#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"
#include "pkg/controller/storage/attachdetach/pass.h"
#include "pkg/controller/storage/live.h"

namespace skiff::controller::attachdetach {
namespace {

constexpr int kWorkers = 16;

constexpr settings::Setting<bool> kNoTimeout{
    {.flag = "disable-force-detach-on-timeout",
     .key = "attachDetach.disableForceDetachOnTimeout",
     .preset = "false",
     .help = "Let only the taint node.kubernetes.io/out-of-service detach a disk that is in use.",
     .configz = "AttachDetachController.disableForceDetachOnTimeout"}};
constexpr settings::Setting<Duration> kTimeout{
    {.flag = "force-detach-timeout",
     .key = "attachDetach.forceDetachTimeout",
     .preset = "6m0s",
     .help = "How long a disk that no pod needs stays on a node that uses it and is not ready.",
     .min = 1}};

metrics::Counter& ForcedDetaches(Context& context, const char* reason) {
  return context.metrics.GetCounter(
      {.name = "attach_detach_controller_attachdetach_controller_forced_detaches",
       .help = "Disks detached without waiting for the node to unmount them."},
      {{"reason", reason}});
}

class AttachDetach final : public Controller {
 public:
  explicit AttachDetach(Context& context)
      : view_(context),
        tools_{.view = view_,
               .client = context.client,
               .events = context.events,
               .clock = context.clock,
               .metrics = context.metrics,
               .forced_by_timeout = ForcedDetaches(context, "timeout"),
               .forced_by_taint = ForcedDetaches(context, "out-of-service"),
               .force_timeout = context.settings.Get(kNoTimeout)
                                    ? std::nullopt
                                    : std::optional(context.settings.Get(kTimeout))},
        reporting_(context.metrics.OnScrape(std::bind_front(&AttachDetach::Report, this))),
        loop_(context, {.name = "attachdetach"}, kWorkers,
              std::bind_front(&AttachDetach::Reconcile, this)) {
    view_.Wire(loop_);
    // A write of ours that someone has undone during a break in the watch makes no event.
    view_.nodes().cache().informer()->AddRelistHandler([this] {
      const MutexLock lock(mutex_);
      for (const auto& [disk, places] : places_) loop_.queue().AddAfter({.name = disk}, 1s);
    });
  }

  void Run(const std::stop_token& stop) override {
    view_.FindStrays();
    loop_.Start(stop);
  }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    if (!key.ns.empty()) {
      ReportUnsupported(key);
      return workqueue::Settled{};
    }
    const Disk disk(key.name);
    Places places;
    {
      const MutexLock lock(mutex_);
      if (disk.Plugin().empty()) {
        LOG_IF(WARNING, foreign_.insert(key.name).second)
            << "Leaving the disk " << EscapeControls(key.name) << " alone: its kind is unknown";
        return workqueue::Settled{};
      }
      if (const auto known = places_.find(key.name); known != places_.end()) places = known->second;
    }
    std::optional<Duration> revisit;
    const Status status = RetryOnConflict([&](bool) {
      Pass pass(tools_, disk, places, stop);
      Status outcome = pass.Run();
      revisit = pass.revisit();
      return outcome;
    });
    {
      const MutexLock lock(mutex_);
      if (places.empty()) {
        places_.erase(key.name);
      } else {
        places_[key.name] = std::move(places);
      }
    }
    if (!status.ok()) return workqueue::Retry{.cause = status, .max_delay = kAttacherPatience};
    if (revisit) return workqueue::Revisit{*revisit};
    return workqueue::Settled{};
  }

  void ReportUnsupported(const api::ObjectKey& key) {
    const api::Ptr<api::Pod> pod = view_.pods().Find(key);
    const MutexLock lock(mutex_);
    if (!pod || !IsPlaced(*pod)) {
      reported_.erase(key);
      return;
    }
    const api::Ptr<api::Node> node = view_.nodes().Find({.name = pod->node_name});
    if (!node || !node->attach_managed) return;
    for (const api::PodVolume& entry : pod->volumes) {
      const Symbol field = view_.SourceOf(*pod, entry).UnsupportedField();
      if (field.empty()) continue;
      if (field == "azureFile" && !view_.NeedsAttaching(api::FindMigratedSource(field)->driver))
        continue;
      if (std::exchange(reported_[key][entry.name], pod->meta.uid) == pod->meta.uid) continue;
      tools_.events.Record({.object = api::ReferenceTo(api::Pod::kResource, pod->meta),
                            .type = client::kWarning,
                            .reason = "FailedAttachVolume",
                            .message = StrCat("skiff does not attach volume \"", entry.name, "\" (",
                                              entry.is_claim() ? "" : "inline ", field,
                                              "): use a CSI PersistentVolume")});
    }
  }

  void Report(metrics::Scrape& scrape) {
    using Counts = std::map<std::pair<std::string, std::string>, int>;
    Counts by_state;
    Counts by_node;
    {
      const MutexLock lock(mutex_);
      for (const auto& [disk, places] : places_) {
        const std::string plugin = Disk(disk).Plugin();
        for (const auto& [node, place] : places) {
          if (place.present) ++by_state[{plugin, "actual_state_of_world"}];
          if (place.pods == 0) continue;
          ++by_state[{plugin, "desired_state_of_world"}];
          by_node[{plugin, node.str()}] += place.pods;
        }
      }
    }
    for (const auto& [key, count] : by_state) {
      scrape.AddGauge({.name = "attachdetach_controller_total_volumes",
                       .help = "Pairs of a disk and a node that wants it, or has it."},
                      {{"plugin_name", key.first}, {"state", key.second}}, count);
    }
    for (const auto& [key, count] : by_node) {
      scrape.AddGauge({.name = "storage_count_attachable_volumes_in_use",
                       .help = "The disks of a node's pods, once for each pod."},
                      {{"volume_plugin", key.first}, {"node", key.second}}, count);
    }
  }

  View view_;
  const Tools tools_;
  Mutex mutex_;
  std::unordered_map<Symbol, Places> places_ GUARDED_BY(mutex_);  // By disk.
  std::unordered_set<Symbol> foreign_ GUARDED_BY(mutex_);         // Those that have been logged.
  // By pod and volume, the UID of the pod that has had its Event.
  std::unordered_map<api::ObjectKey, std::map<Symbol, Symbol>> reported_ GUARDED_BY(mutex_);
  const metrics::Subscription reporting_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "persistentvolume-attach-detach-controller",
          .alias = "attachdetach",
          .client_name = "attachdetach-controller",
          .event_source = "attachdetach-controller",
          .qps_factor = storage::kRequestsPerWrite,
          .burst_factor = storage::kRequestsPerWrite,
          .settings = {kNoTimeout, kTimeout},
          .create = &Create<AttachDetach>,
          .rights = {ToWatch("", {"pods", "nodes", "persistentvolumes", "persistentvolumeclaims"}),
                     ToWatch("storage.k8s.io", {"csidrivers", "volumeattachments"}),
                     {"", {"pods"}, {"list"}},
                     {"", {"nodes"}, {"get"}},
                     {"", {"nodes/status"}, {"patch"}},
                     {"storage.k8s.io", {"volumeattachments"}, {"get", "create", "delete"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::attachdetach
