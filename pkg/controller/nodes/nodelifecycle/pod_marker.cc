#include "pkg/controller/nodes/nodelifecycle/pod_marker.h"

#include "pkg/controller/nodes/nodelifecycle/settings.h"
#include "pkg/controller/pod_indexes.h"

namespace skiff::controller::nodelifecycle {

PodMarker::PodMarker(Context& context, NodeWriter& nodes)
    : nodes_(nodes),
      pods_(context.Require<api::Pod>()),
      pods_by_node_(IndexPodsByNode(pods_)),
      client_(context.client),
      events_(context.events),
      clock_(context.clock),
      queue_(context.MakeQueue({.name = "node_lifecycle_controller_pods",
                                .max_delay = context.settings.Get(kMonitorPeriod)})) {
  pods_.AddHandler([this](const api::Pod* before, const api::Pod* after) { OnPod(before, after); });
}

void PodMarker::OnPod(const api::Pod* before, const api::Pod* after) {
  if (after == nullptr || (before != nullptr && before->node_name == after->node_name)) return;
  const MutexLock lock(mutex_);
  if (unready_nodes_.contains(after->node_name)) queue_.Add(after->meta.key());
}

std::vector<api::Ptr<api::Pod>> PodMarker::UnmarkedOn(const Symbol& node) const {
  std::vector<api::Ptr<api::Pod>> pods = pods_by_node_.Lookup({.first = node});
  std::erase_if(pods, [](const api::Ptr<api::Pod>& pod) { return !NeedsMarking(*pod); });
  return pods;
}

void PodMarker::SetUnreadyNodes(std::unordered_set<Symbol> names) {
  const MutexLock lock(mutex_);
  unready_nodes_ = std::move(names);
}

workqueue::Outcome PodMarker::Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
  const api::Ptr<api::Pod> pod = pods_.Find(key);
  const NodePtr node = pod ? nodes_.Find({.name = pod->node_name}) : nullptr;
  const Plan patch = node ? PlanMarking(*pod, *node, clock_.WallNow()) : std::nullopt;
  if (!patch) return workqueue::Settled{};

  const Status status = client_.SendPatch<api::Pod>(key, *patch, stop).status();
  if (status.ProvesAbsent(key.name)) return workqueue::Settled{};
  if (!status.ok()) return workqueue::Retry{.cause = status};
  events_.Record({.object = api::ReferenceTo(api::Pod::kResource, pod->meta),
                  .type = client::kWarning,
                  .reason = "NodeNotReady",
                  .message = "Node is not ready"});
  return workqueue::Settled{};
}

}  // namespace skiff::controller::nodelifecycle
