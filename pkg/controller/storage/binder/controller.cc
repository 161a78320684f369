#include "pkg/controller/storage/binder/controller.h"

#include <atomic>
#include <map>

#include "pkg/controller/conflicts.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/storage/binder/sync.h"

namespace skiff::controller::binder {
namespace {

using Keys = ControlLoop::Keys;
using storage::KeysOf;

constexpr settings::Setting<Duration> kSyncPeriod{
    {.flag = "pvclaimbinder-sync-period",
     .key = "persistentVolumeBinder.syncPeriod",
     .preset = "15s",
     .help = "How often the claims that are not bound repeat their Events. 0 turns that off.",
     .min = 0,
     .configz = "PersistentVolumeBinderController.PVClaimBinderSyncPeriod"}};
constexpr settings::Setting<bool> kProvisioning{
    {.flag = "enable-dynamic-provisioning",
     .key = "persistentVolumeBinder.enableDynamicProvisioning",
     .preset = "true",
     .help = "Ask a class's provisioner for a volume where no existing one suits a claim.",
     .configz = "PersistentVolumeBinderController.VolumeConfiguration.EnableDynamicProvisioning"}};

// The claims that are not Bound: all under this, and each under OfClass.
cache::IndexKey AllUnbound() { return {}; }
cache::IndexKey OfClass(const Symbol& name) { return {.first = "class", .second = name}; }

std::vector<cache::IndexKey> UnboundKeys(const Claim& claim) {
  if (claim.phase == "Bound" && !claim.volume_name.empty()) return {};
  return {AllUnbound(), OfClass(claim.storage_class())};
}

void ReportCounts(metrics::Scrape& scrape, const std::vector<api::Ptr<Volume>>& volumes,
                  const std::vector<api::Ptr<Claim>>& claims) {
  using Counts = std::unordered_map<cache::IndexKey, int>;
  Counts bound_volumes, unbound_volumes, by_plugin, bound_claims, unbound_claims;
  for (const api::Ptr<Volume>& volume : volumes) {
    ++(volume->phase == "Bound" ? bound_volumes : unbound_volumes)[{volume->storage_class_name}];
    const char* plugin = volume->source == "nfs"        ? "kubernetes.io/nfs"
                         : volume->source == "hostPath" ? "kubernetes.io/host-path"
                                                        : "N/A";
    ++by_plugin[{plugin, volume->volume_mode}];
  }
  for (const api::Ptr<Claim>& claim : claims) {
    Counts& counts = claim->phase == "Bound" ? bound_claims : unbound_claims;
    ++counts[{claim->meta.ns, claim->storage_class(), claim->attributes_class}];
  }
  const auto report = [&](const metrics::Family& family, const Counts& counts,
                          const std::vector<const char*>& names) {
    for (const auto& [key, count] : counts) {
      const std::array values{&key.first, &key.second, &key.third};
      metrics::Labels labels;
      for (size_t i = 0; i < names.size(); ++i) labels[names[i]] = values.at(i)->str();
      scrape.AddGauge(family, labels, count);
    }
  };
  const std::vector of_claims{"namespace", "storage_class", "volume_attributes_class"};
  report({"pv_collector_bound_pv_count", "Volumes that are bound."}, bound_volumes,
         {"storage_class"});
  report({"pv_collector_unbound_pv_count", "Volumes that are not bound."}, unbound_volumes,
         {"storage_class"});
  report({"pv_collector_total_pv_count", "Volumes."}, by_plugin, {"plugin_name", "volume_mode"});
  report({"pv_collector_bound_pvc_count", "Claims that are bound."}, bound_claims, of_claims);
  report({"pv_collector_unbound_pvc_count", "Claims that are not bound."}, unbound_claims,
         of_claims);
}

// Beside claims, the queue `claims` has keys without a namespace: the name of a free volume, which
// is offered to the claims that wait, and the empty one for the periodic sync.
class Binder final : public Controller {
 public:
  explicit Binder(Context& context)
      : period_(context.settings.Get(kSyncPeriod)),
        sync_(context, context.settings.Get(kProvisioning)),
        unbound_(sync_.claims().cache().AddIndex("unbound", &UnboundKeys)),
        reporting_(context.metrics.OnScrape([this](metrics::Scrape& scrape) {
          if (leading_)
            ReportCounts(scrape, sync_.volumes().cache().List(), sync_.claims().cache().List());
        })),
        claim_loop_(context, {.name = "claims"}, 1, std::bind_front(&Binder::ReconcileClaim, this)),
        volume_loop_(context, {.name = "volumes"}, 1,
                     std::bind_front(&Binder::ReconcileVolume, this)) {
    claim_loop_.For(sync_.claims().cache());
    claim_loop_.Watches(sync_.volumes().cache(), std::bind_front(&Binder::ClaimsOfVolume, this),
                        {.replay = false});
    claim_loop_.Watches(sync_.classes().cache(), std::bind_front(&Binder::ClaimsOfClass, this),
                        {.replay = false});
    volume_loop_.For(sync_.volumes().cache());
    volume_loop_.Watches(sync_.claims().cache(), std::bind_front(&Binder::VolumesOfClaim, this),
                         {.replay = false});
  }

  void Run(const std::stop_token& stop) override {
    leading_ = true;
    claim_loop_.Start(stop);
    volume_loop_.Start(stop);
    if (period_ > 0s) claim_loop_.queue().AddAfter({}, period_);
  }

 private:
  Keys ClaimsOfVolume(const Volume& volume) const {
    Keys keys = KeysOf(sync_.ClaimsNaming(volume));
    if (volume.claim && !volume.claim->ns.empty()) keys.push_back(volume.claim->key());
    if (IsFree(volume)) keys.push_back(volume.meta.key());
    return keys;
  }

  Keys ClaimsOfClass(const api::StorageClass& storage_class) const {
    Keys keys = KeysOf(unbound_.Lookup(OfClass(storage_class.meta.name)));
    keys.append_range(KeysOf(unbound_.Lookup(OfClass({}))));
    return keys;
  }

  Keys VolumesOfClaim(const Claim& claim) {
    Keys keys = KeysOf(sync_.volumes().Lookup(storage::ByKey(claim.meta.key())));
    if (!claim.volume_name.empty()) keys.push_back({.name = claim.volume_name});
    return keys;
  }

  workqueue::Outcome ReconcileClaim(const workqueue::Key& key, const std::stop_token& stop) {
    if (!key.ns.empty())
      return workqueue::SettledIfOk(
          RetryOnConflict([&](bool) { return sync_.SyncClaim(key, stop); }));
    workqueue::WorkQueue& queue = claim_loop_.queue();
    if (key.name.empty()) {
      for (const workqueue::Key& claim : KeysOf(unbound_.Lookup(AllUnbound()))) queue.Add(claim);
      return workqueue::Revisit{period_};
    }
    // To one at a time: waking all for each new volume would take quadratic time.
    if (const api::Ptr<Claim> taker = sync_.NextTaker(key.name)) {
      queue.Add(taker->meta.key());
      queue.Add(key);
    }
    return workqueue::Settled{};
  }

  workqueue::Outcome ReconcileVolume(const workqueue::Key& key, const std::stop_token& stop) {
    const auto queue_claim = [this](const api::ObjectKey& claim) {
      claim_loop_.queue().Add(claim);
    };
    const Status status =
        RetryOnConflict([&](bool) { return sync_.SyncVolume(key, queue_claim, stop); });
    if (status.ok() && HasUncachedClaim(key)) return workqueue::Revisit{kRecordPatience};
    return workqueue::SettledIfOk(status);
  }

  // Such a claim may come and go without an event.
  bool HasUncachedClaim(const api::ObjectKey& key) {
    const api::Ptr<Volume> volume = sync_.volumes().Find(key);
    return volume && volume->claim &&
           NeedsLiveClaim(*volume, sync_.claims().cache().Find(volume->claim->key()).get());
  }

  const Duration period_;
  Sync sync_;
  const cache::Index<Claim> unbound_;
  std::atomic<bool> leading_ = false;
  const metrics::Subscription reporting_;
  ControlLoop claim_loop_;
  ControlLoop volume_loop_;
};

}  // namespace

Definition Define() {
  return {
      .name = "persistentvolume-binder-controller",
      .alias = "persistentvolume-binder",
      .client_name = "persistent-volume-binder",
      .event_source = "persistentvolume-controller",
      .qps_factor = storage::kRequestsPerWrite,
      .burst_factor = storage::kRequestsPerWrite,
      .settings = {kSyncPeriod, kProvisioning},
      .create = &Create<Binder>,
      .rights = {ToWatch("", {"persistentvolumes", "persistentvolumeclaims", "pods"}),
                 ToWatch("storage.k8s.io", {"storageclasses"}),
                 {"", {"persistentvolumes", "persistentvolumeclaims"}, {"get", "update"}},
                 {"", {"persistentvolumes/status", "persistentvolumeclaims/status"}, {"update"}},
                 {"storage.k8s.io", {"storageclasses"}, {"get", "list"}},
                 ToRecordEvents()}};
}

}  // namespace skiff::controller::binder
