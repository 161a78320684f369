#pragma once

#include <unordered_set>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/controller/controller.h"
#include "pkg/controller/nodes/nodelifecycle/node_writer.h"

namespace skiff::controller::nodelifecycle {

// Sets Ready to False on pods whose kubelet cannot. Thread-safe.
class PodMarker {
 public:
  PodMarker(Context& context, NodeWriter& nodes);

  std::vector<api::Ptr<api::Pod>> UnmarkedOn(const Symbol& node) const;
  // A pod that arrives on one of these from now on is marked.
  void SetUnreadyNodes(std::unordered_set<Symbol> names);

  workqueue::WorkQueue& queue() { return queue_; }
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);

 private:
  void OnPod(const api::Pod* before, const api::Pod* after);

  NodeWriter& nodes_;
  const cache::Lister<api::Pod> pods_;
  const cache::Index<api::Pod> pods_by_node_;
  client::Client& client_;
  client::EventRecorder& events_;
  Clock& clock_;
  workqueue::WorkQueue queue_;

  Mutex mutex_;
  std::unordered_set<Symbol> unready_nodes_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::nodelifecycle
