#include "pkg/controller/workloads/daemonset/controller.h"

#include "pkg/controller/workloads/daemonset/sync.h"

namespace skiff::controller::daemonset {
namespace {

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-daemonset-syncs",
     .key = "daemonSet.workers",
     .preset = "2",
     .help = "How many DaemonSets are synced at once.",
     .min = 1,
     .configz = "DaemonSetController.ConcurrentDaemonSetSyncs"}};

class DaemonSetController final : public Controller {
 public:
  explicit DaemonSetController(Context& context)
      : world_(context),
        sources_{context.clock, world_.all.pods(), world_.nodes, context.client.dry_run()},
        loop_(context, {.name = "daemonset"}, context.settings.Get(kWorkers),
              std::bind_front(&DaemonSetController::Reconcile, this)) {
    // These come first, so that a ledger has heard of a change before its set is queued.
    world_.all.sets->cache().AddHandler(std::bind_front(&DaemonSetController::OnSet, this));
    world_.all.pods().cache().AddHandler(std::bind_front(&DaemonSetController::OnPod, this));
    world_.nodes.cache().AddHandler(std::bind_front(&DaemonSetController::OnNode, this));
    world_.all.Wire(
        loop_, Changed(&api::ObjectMeta::owners, &api::ObjectMeta::deletion_time, &api::Pod::labels,
                       &api::Pod::node_name, &api::Pod::affinity_node, &api::Pod::finished,
                       &api::Pod::ready, &api::Pod::ready_transition_time));
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::DaemonSet> set = world_.all.with_pods.Find(key);
    if (!set) TellOfEmptySelector(key);
    if (!set || set->meta.terminating()) return workqueue::Settled{};
    const std::shared_ptr<Ledger> ledger = OpenLedger(set);
    return ledger ? Sync(world_, *ledger, set, stop).Run() : workqueue::Settled{};
  }

  void TellOfEmptySelector(const workqueue::Key& key) {
    const api::Ptr<api::DaemonSet> set = world_.all.sets->cache().Find(key);
    if (!set || !set->selector.empty()) return;
    world_.events.Record(
        {.object = api::ReferenceTo(api::DaemonSet::kResource, set->meta),
         .type = client::kWarning,
         .reason = "SelectingAll",
         .message = "This daemon set is selecting all pods. A non-empty selector is required."});
  }

  // Null unless the cache has that very set: only its deletion from there closes the ledger.
  std::shared_ptr<Ledger> OpenLedger(const api::Ptr<api::DaemonSet>& set) {
    const MutexLock lock(mutex_);
    const api::Ptr<api::DaemonSet> cached = world_.all.sets->cache().Find(set->meta.key());
    if (!cached || cached->meta.uid != set->meta.uid) return nullptr;
    std::shared_ptr<Ledger>& ledger = ledgers_[ControlledBy(set->meta)];
    if (!ledger) ledger = std::make_shared<Ledger>(sources_, set);
    return ledger;
  }

  void OnSet(const api::DaemonSet* before, const api::DaemonSet* after) {
    const MutexLock lock(mutex_);
    const auto ledger = before ? ledgers_.find(ControlledBy(before->meta)) : ledgers_.end();
    if (ledger == ledgers_.end()) return;
    if (after == nullptr) ledgers_.erase(ledger);
    // A resync starts from scratch.
    if (after == before) ledger->second->DemandClaims();
  }

  void OnPod(const api::Pod* before, const api::Pod* after) {
    if (before == after) return;
    for (const api::Pod* pod : {before, after}) {
      const api::OwnerReference* owner = pod ? ControllerOf(pod->meta) : nullptr;
      if (owner == nullptr || owner->kind != api::DaemonSet::kResource.kind) continue;
      const MutexLock lock(mutex_);
      const auto ledger = ledgers_.find(ControllerKey(*pod));
      if (ledger == ledgers_.end()) continue;
      ledger->second->NotePod(*pod);
      if (pod == after) ledger->second->DemandClaimsFor(*pod);
    }
    if (after == nullptr || ControllerOf(after->meta) != nullptr) return;
    if (before && !Changed(&api::Pod::labels, &api::ObjectMeta::owners)(*before, *after)) return;
    const MutexLock lock(mutex_);
    for (const auto& [group, ledger] : ledgers_) {
      if (group.first == after->meta.ns) ledger->DemandClaimsFor(*after);
    }
  }

  void OnNode(const api::Node* before, const api::Node* after) {
    if (before && after && !Changed(&api::Node::labels, &api::Node::taints)(*before, *after))
      return;
    const Symbol& name = (after ? after : before)->meta.name;
    const MutexLock lock(mutex_);
    for (const auto& [group, ledger] : ledgers_) {
      if (ledger->NoteNode(name, after)) {
        loop_.queue().Add({.ns = group.first, .name = group.second});
      }
    }
  }

  World world_;
  const Ledger::Sources sources_;
  Mutex mutex_;
  std::unordered_map<Group, std::shared_ptr<Ledger>> ledgers_ GUARDED_BY(mutex_);
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {
      .name = "daemonset-controller",
      .alias = "daemonset",
      .client_name = "daemon-set-controller",
      .event_source = "daemonset-controller",
      .settings = {kWorkers},
      .create = &Create<DaemonSetController>,
      .rights = {ToWatch("apps", {"daemonsets", "controllerrevisions"}),
                 ToWatch("", {"nodes", "pods"}),
                 {"apps", {"daemonsets"}, {"get"}},
                 {"apps", {"daemonsets/status", "daemonsets/finalizers"}, {"update"}},
                 {"apps", {"controllerrevisions"}, {"create", "delete", "get", "list", "patch"}},
                 {"", {"nodes"}, {"list"}},
                 {"", {"pods"}, {"create", "delete", "list", "patch"}},
                 ToRecordEvents()}};
}

}  // namespace skiff::controller::daemonset
