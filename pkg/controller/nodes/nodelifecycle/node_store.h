#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "pkg/controller/controller.h"
#include "pkg/controller/nodes/nodelifecycle/plan.h"

namespace skiff::controller::nodelifecycle {

using NodePtr = api::Ptr<api::Node>;

// The node cache, with what our own reads and writes have shown until the cache has caught up.
// Thread-safe.
class NodeStore {
 public:
  explicit NodeStore(Context& context);

  const cache::Lister<api::Node>& cache() const { return cache_; }

  // Null where the cache lacks it.
  NodePtr Find(const Symbol& name) const;
  // Also forgets what the cache has caught up with.
  std::vector<NodePtr> List();

  Result<NodePtr> ReadLive(const Symbol& name, const std::stop_token& stop);
  // Null in a dry run.
  Result<NodePtr> Send(const Symbol& name, const client::Patch& patch, const std::stop_token& stop);

  // Sends what `plan` makes of the node, and after a conflict what it makes of a live one. True
  // where the node was changed. A node that is gone needs nothing.
  Result<bool> Apply(const Symbol& name, const std::function<Plan(const api::Node&, Time)>& plan,
                     const std::stop_token& stop);

 private:
  Result<NodePtr> Remember(Result<NodePtr> node);

  const cache::Lister<api::Node> cache_;
  client::Client& client_;
  Clock& clock_;

  mutable std::mutex mutex_;
  std::unordered_map<Symbol, NodePtr> ahead_;
};

}  // namespace skiff::controller::nodelifecycle
