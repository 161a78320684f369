#include "pkg/controller/workloads/statefulset/controller.h"

#include "pkg/controller/workloads/statefulset/sync.h"

namespace skiff::controller::statefulset {
namespace {

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-statefulset-syncs",
     .key = "statefulSet.workers",
     .preset = "5",
     .help = "How many StatefulSets are synced at once.",
     .min = 1,
     .configz = "StatefulSetController.ConcurrentStatefulSetSyncs"}};

// As StemOf gives them for the set's claims.
std::vector<cache::IndexKey> StemsOfClaims(const api::StatefulSet& set) {
  std::vector<cache::IndexKey> keys;
  for (const Symbol& stem : ClaimStems(set)) keys.push_back({.first = set.meta.ns, .second = stem});
  return keys;
}

class StatefulSetController final : public Controller {
 public:
  explicit StatefulSetController(Context& context)
      : world_(context),
        by_claim_stem_(world_.all.sets->cache().AddIndex("claim-stem", &StemsOfClaims)),
        loop_(context, {.name = "statefulset"}, context.settings.Get(kWorkers),
              std::bind_front(&StatefulSetController::Reconcile, this)) {
    world_.all.Wire(
        loop_, Changed(&api::ObjectMeta::owners, &api::ObjectMeta::deletion_time, &api::Pod::labels,
                       &api::Pod::phase, &api::Pod::ready, &api::Pod::ready_transition_time));
    loop_.Watches(world_.claims.cache(), std::bind_front(&StatefulSetController::SetsOfClaim, this),
                  {.on_update = Changed(&api::ObjectMeta::owners), .replay = false});
    world_.all.pods().cache().AddHandler([this](const api::Pod* before, const api::Pod* after) {
      if (after == nullptr) OnNameFreed(*before);
    });
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    api::Ptr<api::StatefulSet> set = world_.all.with_pods.Find(key);
    return set ? Sync(world_, std::move(set), stop).Run() : workqueue::Settled{};
  }

  ControlLoop::Keys SetsOfClaim(const api::PersistentVolumeClaim& claim) const {
    ControlLoop::Keys keys;
    if (const std::optional<Group> stem = StemOf(claim)) {
      for (const auto& set : by_claim_stem_.Lookup(*stem)) keys.push_back(set->meta.key());
    }
    return keys;
  }

  // A pod that is no member may have kept a set from creating its own.
  void OnNameFreed(const api::Pod& pod) {
    const std::optional<NumberedName> name = ParseName(pod.meta.name);
    if (!name) return;
    const auto set = world_.all.sets->cache().Find({.ns = pod.meta.ns, .name = name->stem});
    if (set && !IsControlledBy(pod.meta, set->meta)) loop_.queue().Add(set->meta.key());
  }

  World world_;
  const cache::Index<api::StatefulSet> by_claim_stem_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {
      .name = "statefulset-controller",
      .alias = "statefulset",
      .client_name = "statefulset-controller",
      .event_source = "statefulset-controller",
      .settings = {kWorkers},
      .create = &Create<StatefulSetController>,
      .rights = {ToWatch("apps", {"statefulsets", "controllerrevisions"}),
                 ToWatch("", {"persistentvolumeclaims", "pods"}),
                 {"apps", {"statefulsets"}, {"get"}},
                 {"apps", {"statefulsets/status", "statefulsets/finalizers"}, {"update"}},
                 {"apps", {"controllerrevisions"}, {"create", "delete", "get", "list", "patch"}},
                 // OwnerReferencesPermissionEnforcement lets only those who may delete set owners.
                 {"", {"persistentvolumeclaims"}, {"create", "delete", "get", "update"}},
                 {"", {"pods"}, {"create", "delete", "get", "list", "patch"}},
                 {"", {"pods/finalizers"}, {"update"}},
                 ToRecordEvents()}};
}

}  // namespace skiff::controller::statefulset
