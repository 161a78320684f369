#include "pkg/controller/workloads/replicaset/controller.h"

#include "pkg/base/strings.h"
#include "pkg/controller/pod_indexes.h"
#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/owner_pass.h"
#include "pkg/controller/workloads/pod_control.h"
#include "pkg/controller/workloads/pod_template.h"
#include "pkg/controller/workloads/replicaset/plan.h"

namespace skiff::controller::replicaset {
namespace {

using workloads::PodControl;
using workloads::PodPtr;
using workloads::Pods;

constexpr settings::Setting<int> kSetWorkers{{.flag = "concurrent-replicaset-syncs",
                                              .key = "replicaSet.workers",
                                              .preset = "5",
                                              .help = "How many ReplicaSets are synced at once.",
                                              .min = 1,
                                              .configz = "ReplicaSetController.ConcurrentRSSyncs"}};
constexpr settings::Setting<int> kReplicationWorkers{
    {.flag = "concurrent-rc-syncs",
     .key = "replicationController.workers",
     .preset = "5",
     .help = "How many ReplicationControllers are synced at once.",
     .min = 1,
     .configz = "ReplicationController.ConcurrentRCSyncs"}};

template <class Owner>
class ReplicaController final : public Controller {
 public:
  ReplicaController(Context& context, std::string queue, int workers)
      : clock_(context.clock),
        dry_run_(context.client.dry_run()),
        owners_(context),
        by_controller_(IndexByController(owners_.owners().cache())),
        pods_by_node_(IndexPodsByNode(owners_.dependents().cache())),
        pod_control_(context, Owner::kResource, owners_.dependents()),
        age_ratios_(context.metrics.GetHistogram(
            {.name = "replicaset_controller_sorting_deletion_age_ratio",
             .help = "The age of a pod chosen for deletion, over that of the youngest ready one."},
            metrics::ExponentialBuckets(0.25, 2, 6))),
        loop_(context, {.name = std::move(queue)}, workers,
              std::bind_front(&ReplicaController::Reconcile, this)) {
    owners_.Wire(
        loop_, Changed(&api::ObjectMeta::owners, &api::ObjectMeta::deletion_time, &api::Pod::labels,
                       &api::Pod::ready, &api::Pod::finished, &api::Pod::ready_transition_time));
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  using Pass = workloads::OwnerPass<Owner, api::Pod>;

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    api::Ptr<Owner> cached = owners_.Find(key);
    if (!cached) return workqueue::Settled{};
    Pass pass(owners_, std::move(cached), {.claimable = &workloads::IsActive, .reads_json = true},
              stop);
    Result<Pods> pods = pass.ClaimAll();
    Status scaled;
    while (pods && PlanScaling(pass.owner(), pods->size()) != Scaling() && !pass.confirmed()) {
      scaled = pass.Confirm();
      if (!scaled.ok()) break;
      pods = pass.ClaimAll();
    }
    if (!pods) return pass.End(pods.error());
    if (scaled.IsConflict()) return pass.End(scaled);

    const Owner& owner = pass.owner();
    const bool confirmed = scaled.ok();
    const Scaling scaling = confirmed ? PlanScaling(owner, pods->size()) : Scaling();
    std::optional<Failure> failure;
    if (scaling.create > 0) {
      scaled = Create(pass, scaling.create, stop);
      if (PodControl::CreationFailed(scaled)) failure = Failure{"FailedCreate", scaled.message()};
    } else if (scaling.remove > 0) {
      scaled = Remove(owner, *pods, scaling.remove, stop);
      if (PodControl::DeletionFailed(scaled)) {
        failure = Failure{"FailedDelete", "unable to delete pods: " + scaled.message()};
      }
    }
    if (scaling != Scaling()) pods = pass.Recount();
    if (scaling.more && scaled.ok() && !dry_run_) loop_.queue().Add(key);

    const Time now = clock_.WallNow();
    auto status = PlanStatus(owner, *pods, failure, now);
    // Nothing was tried, so an earlier failure stands.
    if (!confirmed) status.conditions = owner.status.conditions;
    const Status written =
        pass.WriteStatus(std::move(status), owner.annotations, "its counts are out of date");
    return pass.End(scaled.ok() || workloads::IsNamespaceTerminating(scaled) ? written : scaled,
                    workloads::UntilNextAvailable(*pods, owner.min_ready_seconds, now));
  }

  Status Create(const Pass& pass, size_t count, const std::stop_token& stop) {
    const Owner& owner = pass.owner();
    const Result<JsonValue> pod =
        workloads::PodFromTemplate(pass.json()["spec"]["template"], Owner::kResource, owner.meta);
    if (!pod) return pod.error();
    const Json body = pod->ToJson();
    const std::string reason =
        StrCat(Owner::kResource.kind, ' ', owner.meta.name, " has fewer than ", owner.replicas);
    return workloads::SendWithSlowStart(
        count, [&](size_t) { return pod_control_.Create(owner.meta, body, reason, stop); }, stop);
  }

  Status Remove(const Owner& owner, const Pods& pods, size_t count, const std::stop_token& stop) {
    const Time now = clock_.WallNow();
    const Pods surplus =
        count == pods.size() ? pods : ChooseSurplus(pods, count, CountNeighbours(owner, pods), now);
    for (const double ratio : DeletionAgeRatios(pods, surplus, now)) age_ratios_.Observe(ratio);
    const std::string reason =
        StrCat(Owner::kResource.kind, ' ', owner.meta.name, " has more than ", owner.replicas);
    return workloads::SendAll(
        count,
        [&](size_t index) {
          return pod_control_.Delete(owner.meta, *surplus[index], reason, stop);
        },
        stop);
  }

  // On the nodes of `pods`: these, and those that a sibling of their owner selects.
  workloads::Crowding CountNeighbours(const Owner& owner, const Pods& pods) {
    workloads::Crowding crowding;
    if (ControllerOf(owner.meta) == nullptr) return crowding;
    std::unordered_set<Symbol> own;
    for (const PodPtr& pod : pods) {
      ++crowding[pod->node_name];
      own.insert(pod->meta.name);
    }
    if (crowding.size() == 1) return crowding;
    const std::vector<api::Ptr<Owner>> siblings = by_controller_.Lookup(ControllerKey(owner));
    for (auto& [node, count] : crowding) {
      for (const PodPtr& cached : pods_by_node_.Lookup({.first = node})) {
        const auto selects = [&](const api::Ptr<Owner>& sibling) {
          return sibling->selector.Matches(cached->labels);
        };
        if (cached->meta.ns != owner.meta.ns || own.contains(cached->meta.name) ||
            std::ranges::none_of(siblings, selects)) {
          continue;
        }
        const PodPtr pod = owners_.dependents().Find(cached->meta.key());
        if (pod && workloads::IsActive(*pod)) ++count;
      }
    }
    return crowding;
  }

  Clock& clock_;
  const bool dry_run_;
  workloads::Owners<Owner, api::Pod> owners_;
  const cache::Index<Owner> by_controller_;
  const cache::Index<api::Pod> pods_by_node_;
  PodControl pod_control_;
  metrics::Histogram& age_ratios_;
  ControlLoop loop_;
};

// Naming an owner with blockOwnerDeletion takes the right to its finalizers.
std::vector<Right> RightsOver(std::string_view group, std::string_view owners,
                              std::string_view status, std::string_view finalizers) {
  return {ToWatch(group, {owners}),
          ToWatch("", {"pods"}),
          {group, {owners}, {"get"}},
          {group, {status, finalizers}, {"update"}},
          {"", {"pods"}, {"create", "delete", "list", "patch"}},
          ToRecordEvents()};
}

}  // namespace

Definition Define() {
  return {
      .name = "replicaset-controller",
      .alias = "replicaset",
      .client_name = "replicaset-controller",
      .event_source = "replicaset-controller",
      .settings = {kSetWorkers},
      .create = [](Context& context) -> std::unique_ptr<Controller> {
        return std::make_unique<ReplicaController<api::ReplicaSet>>(
            context, "replicaset", context.settings.Get(kSetWorkers));
      },
      .rights = RightsOver("apps", "replicasets", "replicasets/status", "replicasets/finalizers")};
}

Definition DefineForReplicationControllers() {
  return {.name = "replicationcontroller-controller",
          .alias = "replicationcontroller",
          .client_name = "replication-controller",
          .event_source = "replication-controller",
          .settings = {kReplicationWorkers},
          .create = [](Context& context) -> std::unique_ptr<Controller> {
            return std::make_unique<ReplicaController<api::ReplicationController>>(
                context, "replicationmanager", context.settings.Get(kReplicationWorkers));
          },
          .rights = RightsOver("", "replicationcontrollers", "replicationcontrollers/status",
                               "replicationcontrollers/finalizers")};
}

}  // namespace skiff::controller::replicaset
