#include "pkg/controller/workloads/deployment/controller.h"

#include "pkg/controller/workloads/deployment/sync.h"

namespace skiff::controller::deployment {
namespace {

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-deployment-syncs",
     .key = "deployment.workers",
     .preset = "5",
     .help = "How many Deployments are synced at once.",
     .min = 1,
     .configz = "DeploymentController.ConcurrentDeploymentSyncs"}};

class DeploymentController final : public Controller {
 public:
  explicit DeploymentController(Context& context)
      : shared_(context),
        loop_(context, {.name = "deployment"}, context.settings.Get(kWorkers),
              std::bind_front(&DeploymentController::Reconcile, this)) {
    // Every change of a set counts, our own too: a rollout takes one step a pass.
    shared_.deployments.Wire(loop_, nullptr);
    loop_.Watches(
        shared_.pods, std::bind_front(&DeploymentController::WaitingFor, this),
        {.on_update = Changed(&api::Pod::finished, &api::ObjectMeta::owners), .replay = false});
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  // The Deployment that may be waiting for this pod to end.
  ControlLoop::Keys WaitingFor(const api::Pod& pod) {
    const SetPtr set = FindController(shared_.deployments.dependents().cache(), pod.meta);
    const api::Ptr<api::Deployment> owner =
        set ? FindController(shared_.deployments.owners().cache(), set->meta) : nullptr;
    if (!owner || !owner->recreates()) return {};
    return {owner->meta.key()};
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    if (api::Ptr<api::Deployment> found = shared_.deployments.Find(key)) {
      return Sync(shared_, std::move(found), stop).Run();
    }
    shared_.verdicts.Forget(key);
    return workqueue::Settled{};
  }

  Shared shared_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "deployment-controller",
          .alias = "deployment",
          .client_name = "deployment-controller",
          .event_source = "deployment-controller",
          .settings = {kWorkers},
          .create = &Create<DeploymentController>,
          .rights = {ToWatch("apps", {"deployments", "replicasets"}),
                     ToWatch("", {"pods"}),
                     {"apps", {"deployments"}, {"get", "update"}},
                     {"apps", {"deployments/status", "deployments/finalizers"}, {"update"}},
                     {"apps", {"replicasets"}, {"create", "delete", "get", "list", "patch"}},
                     {"", {"pods"}, {"list"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::deployment
