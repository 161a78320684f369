#pragma once

#include <unordered_set>

#include "pkg/controller/workloads/daemonset/ledger.h"
#include "pkg/controller/workloads/pod_control.h"
#include "pkg/controller/workloads/revisioned/set_pass.h"

namespace skiff::controller::daemonset {

// What all passes work with. Thread-safe.
struct World {
  explicit World(Context& context)
      : client(context.client),
        events(context.events),
        all(context),
        nodes(context),
        pod_control(context, api::DaemonSet::kResource, all.pods()) {}

  client::Client& client;
  client::EventRecorder& events;
  revisioned::Sets<api::DaemonSet> all;
  Overlay<api::Node> nodes;
  workloads::PodControl pod_control;
};

// One pass over a DaemonSet: the plan's live reads and writes.
class Sync {
 public:
  Sync(World& world, Ledger& ledger, api::Ptr<api::DaemonSet> set, const std::stop_token& stop)
      : world_(world),
        ledger_(ledger),
        set_(std::move(set)),
        stop_(stop),
        pass_(world.all, set_, {}, stop) {}

  workqueue::Outcome Run();

 private:
  Status ClaimPods();
  Status ConfirmPods();
  Status FindRevision();
  Status CreateRevision(std::int64_t number);
  Status MergeRevisions(const revisioned::Revisions& duplicates);

  Status ManagePods();
  Result<Plan> ConfirmedPlan();
  Status ReadNodes(const std::vector<Symbol>& names);
  Status ReadNodesLive(const Symbol& only);
  Status Create(std::vector<Step> steps);
  Status Delete(const Step& step);
  Status TrimHistory();

  World& world_;
  Ledger& ledger_;
  const api::Ptr<api::DaemonSet> set_;
  const std::stop_token stop_;
  revisioned::SetPass<api::DaemonSet> pass_;
  revisioned::RevisionPtr revision_;  // The current one.
  Symbol hash_;
  std::unordered_set<Symbol> nodes_read_;
  bool all_nodes_read_ = false;
};

}  // namespace skiff::controller::daemonset
