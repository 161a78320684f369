#include "pkg/controller/nodes/nodelifecycle/controller.h"

#include "pkg/controller/control_loop.h"
#include "pkg/controller/nodes/grace_period.h"
#include "pkg/controller/nodes/nodelifecycle/monitor.h"
#include "pkg/controller/nodes/nodelifecycle/settings.h"

namespace skiff::controller::nodelifecycle {
namespace {

constexpr int kNodeWorkers = 8;
constexpr int kPodWorkers = 4;

ControlLoop::Keys KeyIfWrong(const api::Node& node) {
  if (!PlanNoSchedule(node, Time()) && !PlanBetaLabels(node)) return {};
  return {node.meta.key()};
}

class NodeLifecycle final : public Controller {
 public:
  explicit NodeLifecycle(Context& context)
      : nodes_(context),
        marker_(context, nodes_),
        tainter_(context, nodes_),
        monitor_(context, nodes_, marker_, tainter_),
        loop_(context, {.name = "node_lifecycle_controller", .max_delay = 10s}, kNodeWorkers,
              std::bind_front(&NodeLifecycle::Reconcile, this)) {
    loop_.Watches(nodes_.cache(), KeyIfWrong);
  }

  void Run(const std::stop_token& stop) override {
    loop_.Start(stop);
    const workqueue::Workers pod_workers(marker_.queue(), kPodWorkers,
                                         std::bind_front(&PodMarker::Reconcile, &marker_), stop);
    const workqueue::Workers taint_workers(tainter_.queue(), kNodeWorkers,
                                           std::bind_front(&Tainter::Reconcile, &tainter_), stop);
    monitor_.Run(stop);
  }

 private:
  // NoSchedule taints and labels follow each change at once. Neither's failure stops the other.
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const auto plan_labels = [](const api::Node& node, Time) { return PlanBetaLabels(node); };
    const Status taints = nodes_.Apply(key.name, PlanNoSchedule, stop).status();
    const Status labels = nodes_.Apply(key.name, plan_labels, stop).status();
    return workqueue::SettledIfOk(taints.ok() ? labels : taints);
  }

  NodeWriter nodes_;
  PodMarker marker_;
  Tainter tainter_;
  Monitor monitor_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "node-lifecycle-controller",
          .alias = "nodelifecycle",
          .client_name = "node-controller",
          .event_source = "node-controller",
          .settings = {kMonitorPeriod, nodes::kMonitorGracePeriod, kStartupGracePeriod,
                       kEvictionRate, kSecondaryEvictionRate, kLargeZoneSize, kUnhealthyZoneShare},
          .create = Create<NodeLifecycle>,
          .rights = {ToWatch("", {"nodes", "pods"}),
                     ToWatch("coordination.k8s.io", {"leases"}),
                     {"", {"nodes"}, {"get"}},
                     {"", {"nodes", "nodes/status", "pods/status"}, {"patch"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::nodelifecycle
