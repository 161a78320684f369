#pragma once

#include "pkg/api/pod.h"
#include "pkg/controller/workloads/deployment/plan.h"
#include "pkg/controller/workloads/deployment/rollback.h"
#include "pkg/controller/workloads/deployment/status.h"
#include "pkg/controller/workloads/deployment/verdicts.h"
#include "pkg/controller/workloads/owner_pass.h"

namespace skiff::controller::deployment {

// What outlasts a pass.
struct Shared {
  explicit Shared(Context& context)
      : clock(context.clock),
        client(context.client),
        events(context.events),
        deployments(context),
        pods(context.Require<api::Pod>()),
        pods_by_controller(IndexByController(pods)) {}

  Clock& clock;
  client::Client& client;
  client::EventRecorder& events;
  workloads::Owners<api::Deployment, api::ReplicaSet> deployments;
  const cache::Lister<api::Pod> pods;
  const cache::Index<api::Pod> pods_by_controller;
  Verdicts verdicts;
};

// One pass over one Deployment: it gathers what the plans need, and carries them out.
class Sync {
 public:
  Sync(Shared& shared, api::Ptr<api::Deployment> deployment, const std::stop_token& stop)
      : shared_(shared), stop_(stop), pass_(shared.deployments, std::move(deployment), {}, stop) {}

  workqueue::Outcome Run();

 private:
  const api::Deployment& deployment() const { return pass_.owner(); }

  // Reads until the sets, and the step that follows from them, can be acted on.
  Status Prepare();
  Status ClaimSets();
  Status CompareLive();
  // Whether one connection brought them all.
  Result<bool> ReadTemplates();
  Result<Symbol> FindEqualSet();
  void Plan();
  Status ConfirmOldPodsGone();

  bool NeedsRefresh() const;
  Status Refresh();
  Status CreateSet(std::int32_t size);
  Status FailCreation(const api::ObjectKey& key, Status status);
  Status ResolveNameClash(const api::ObjectKey& key);
  Status ResizeAndPrune();
  Status PatchSet(const SetPtr& set, const api::StringMap& annotations, const Json& spec,
                  std::string reason);
  Status RollBack();
  Status WriteStatus(api::DeploymentStatus status);

  void Tell(std::string_view type, std::string_view reason, std::string message);
  void TellScaled(const api::ReplicaSet& set, std::int32_t from);

  Shared& shared_;
  const std::stop_token stop_;
  workloads::OwnerPass<api::Deployment, api::ReplicaSet> pass_;
  Sets sets_;
  Templates templates_;  // From the live comparison, if this pass has made one.
  Step step_;
  std::optional<Symbol> presumed_new_;  // For this pass, where a comparison could not be finished.
  bool created_ = false;
};

}  // namespace skiff::controller::deployment
