#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "pkg/base/failure_log.h"
#include "pkg/controller/controller.h"
#include "pkg/controller/nodes/nodelifecycle/health.h"
#include "pkg/controller/nodes/nodelifecycle/node_writer.h"
#include "pkg/controller/nodes/nodelifecycle/pod_marker.h"
#include "pkg/controller/nodes/nodelifecycle/tainter.h"
#include "pkg/controller/nodes/nodelifecycle/zones.h"

namespace skiff::controller::nodelifecycle {

// The periodic work: heartbeats, Unknown conditions, zones and NoExecute taints. One thread does
// the passes and serves the zones' queues in between, so no node gets its turn while a pass is
// still finding out how bad things are.
class Monitor {
 public:
  Monitor(Context& context, NodeWriter& nodes, PodMarker& marker, Tainter& tainter);

  void Run(const std::stop_token& stop);

  // The two steps of Run.
  void Pass(const std::stop_token& stop);
  void ServeQueues();

 private:
  struct Record {
    Symbol uid;
    Health health;
    // The latest version among its unmarked pods when the node was last read or written.
    Symbol pods_checked;
  };
  // One node in one pass.
  struct Visit {
    NodePtr node;
    Record* record = nullptr;
    bool skipped = false;
    Duration spent{};
  };
  using Visits = std::vector<Visit>;

  Visits TakeRollCall();
  void Listen(const Visit& visit);
  void ConfirmSilence(const Visits& visits, const std::stop_token& stop);
  void LookForRecoveries(Visits& visits, const std::stop_token& stop);
  void HandleSilence(Visit& visit, const std::stop_token& stop);
  Status WriteUnknown(Visit& visit, const std::stop_token& stop);
  Status Adopt(Visit& visit, const Result<NodePtr>& node);
  void JudgeZones(const Visits& visits);
  void Retaint(const Visits& visits, const std::function<bool(const Visit&)>& chosen);
  void InParallel(Visits& visits, const std::function<bool(const Visit&)>& chosen,
                  const std::function<void(Visit&)>& action, const std::stop_token& stop);
  void Announce(const Symbol& name, const Symbol& uid, std::string_view reason,
                std::string_view news);

  NodeWriter& nodes_;
  PodMarker& marker_;
  Tainter& tainter_;
  const cache::Lister<api::Lease> leases_;
  client::Client& reader_;
  client::EventRecorder& events_;
  Clock& clock_;
  FailureLog failures_{clock_};
  metrics::Histogram& node_seconds_;
  metrics::Histogram& pass_seconds_;
  const Symbol lease_namespace_ = "kube-node-lease";
  const Duration period_;
  const GracePeriods grace_;

  Zones zones_;
  std::unordered_map<Symbol, Record> records_;  // By name.
  bool outage_ = false;                         // The last live read of Leases failed.
};

}  // namespace skiff::controller::nodelifecycle
