#pragma once

#include <unordered_map>
#include <unordered_set>

#include "pkg/base/mutex.h"
#include "pkg/controller/controller.h"
#include "pkg/controller/nodes/nodelifecycle/node_writer.h"
#include "pkg/controller/nodes/nodelifecycle/zones.h"

namespace skiff::controller::nodelifecycle {

// Writes the NoExecute taints that the Monitor asks for, from a queue of its own: a write that
// hangs holds up neither the passes nor another node. Thread-safe.
class Tainter {
 public:
  Tainter(Context& context, NodeWriter& nodes);

  // Asks for what needs no turn: a removal or an exchange.
  void Adjust(const Symbol& node) { queue_.Add({.name = node}); }
  // Allows one attempt at the node's first taint, if that can begin soon.
  void Grant(const Zones::Turn& turn);
  // These nodes lose both taints, in place of those of the last call. Voids every turn.
  void Shed(std::unordered_set<Symbol> nodes);

  workqueue::WorkQueue& queue() { return queue_; }
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);

 private:
  struct Granted {
    Zones::Turn turn;
    Instant lapses;
  };

  NodeWriter& nodes_;
  Clock& clock_;
  workqueue::WorkQueue queue_;

  Mutex mutex_;
  std::unordered_map<Symbol, Granted> granted_ GUARDED_BY(mutex_);
  std::unordered_set<Symbol> shedding_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::nodelifecycle
