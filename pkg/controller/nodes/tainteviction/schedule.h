#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/controller/controller.h"
#include "pkg/controller/nodes/tainteviction/plan.h"

namespace skiff::controller::tainteviction {

// One state of a node's NoExecute taints, shared by the evictions that rest on it.
struct TaintedNode {
  explicit TaintedNode(Taints taints) : taints(std::move(taints)) {}

  const Taints taints;

  // The last live read, which serves all its pods that are due.
  std::mutex read_mutex;
  Instant read_began = Instant::min();
  Result<api::Ptr<api::Node>> read;
};

struct Eviction {
  api::Ptr<api::Pod> pod;  // As it was last evaluated.
  std::shared_ptr<TaintedNode> node;
  Deadline deadline;
  Instant last_attempt = Instant::min();
  bool postponed = false;
  bool announced = false;
  bool done = false;
};

void RecordEvent(client::EventRecorder& events, const api::Pod& pod, std::string_view action);

// Which pods must go, and when. It holds nothing for a pod that may stay, sends no request, and
// puts a pod's key in `pod_queue` when it needs a look. Thread-safe.
class Schedule {
 public:
  explicit Schedule(Context& context);

  workqueue::WorkQueue& node_queue() { return node_queue_; }
  workqueue::WorkQueue& pod_queue() { return pod_queue_; }

  // Opens the queues, and takes over the countdowns of whoever ran before us.
  void Start();
  void EvaluateNode(const Symbol& name);
  // A copy of the pod's eviction, where one is still to be done.
  std::optional<Eviction> EvaluatePod(const api::ObjectKey& key);
  // Does nothing once the eviction of that very pod was cancelled.
  void Update(const api::Pod& pod, const std::function<void(Eviction&)>& change);

  // When to look again at an eviction that is not yet due.
  Duration WaitFor(const Deadline& deadline) const;
  // How long a recovered node gets to shed its taint.
  Duration grace() const { return grace_; }

 private:
  using Evictions = std::unordered_map<api::ObjectKey, Eviction>;

  void OnNode(const api::Node* before, const api::Node* after);
  void OnPod(const api::Pod* before, const api::Pod* after);
  Evictions::iterator FindLocked(const api::ObjectKey& key, const api::Pod* pod)
      REQUIRES_LOCK(mutex_);
  bool EvaluateLocked(const api::Ptr<api::Pod>& pod, const std::shared_ptr<TaintedNode>& node,
                      Instant now) REQUIRES_LOCK(mutex_);
  void NoteCancelled(const Eviction& eviction);

  const cache::Lister<api::Node> nodes_;
  const cache::Lister<api::Pod> pods_;
  const cache::Index<api::Pod> pods_by_node_;
  client::EventRecorder& events_;
  Clock& clock_;
  const Duration grace_;
  workqueue::WorkQueue node_queue_;
  workqueue::WorkQueue pod_queue_;

  // Also held while the caches are read, so that a handler sees each eviction made from the state
  // before its change.
  Mutex mutex_;
  bool started_ GUARDED_BY(mutex_) = false;
  // The states that each node has gone through since its last evaluation; null is its deletion.
  // The latest is not enough: a taint that went and came back restarts its countdowns.
  std::unordered_map<Symbol, std::vector<std::shared_ptr<TaintedNode>>> changes_ GUARDED_BY(mutex_);
  std::unordered_map<Symbol, std::shared_ptr<TaintedNode>> tainted_ GUARDED_BY(mutex_);
  Evictions evictions_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::tainteviction
