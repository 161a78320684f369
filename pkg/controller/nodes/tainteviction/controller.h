#pragma once

#include "pkg/controller/controller.h"
#include "pkg/controller/nodes/tainteviction/schedule.h"

namespace skiff::controller::tainteviction {

// Deletes pods that do not, or no longer, tolerate a NoExecute taint of their node.
class TaintEviction final : public Controller {
 public:
  explicit TaintEviction(Context& context);

  void Run(const std::stop_token& stop) override;

  // What Run's workers drive.
  Schedule& schedule() { return schedule_; }
  workqueue::Outcome ReconcileNode(const workqueue::Key& key, const std::stop_token& stop);
  workqueue::Outcome ReconcilePod(const workqueue::Key& key, const std::stop_token& stop);

 private:
  workqueue::Outcome Attempt(const Eviction& eviction, const std::stop_token& stop);
  std::optional<workqueue::Outcome> FindObjection(const Eviction& eviction,
                                                  const std::stop_token& stop);
  Result<api::Ptr<api::Node>> ReadNode(const Eviction& eviction, const std::stop_token& stop);
  workqueue::Outcome Delete(const Eviction& eviction, const std::stop_token& stop);
  workqueue::Outcome Finish(const Eviction& eviction);

  Schedule schedule_;
  client::Client& client_;
  client::EventRecorder& events_;
  Clock& clock_;
  metrics::Counter& deletions_;
  metrics::Histogram& deletion_seconds_;
  std::optional<workqueue::Workers> node_worker_;
  std::optional<workqueue::Workers> pod_workers_;
};

Definition Define();

}  // namespace skiff::controller::tainteviction
