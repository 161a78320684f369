#pragma once

#include <functional>

#include "pkg/controller/nodes/nodelifecycle/plan.h"
#include "pkg/controller/overlay.h"

namespace skiff::controller::nodelifecycle {

using NodePtr = api::Ptr<api::Node>;

// Patches nodes, and shows them as patched until the cache does. Thread-safe.
class NodeWriter : public Overlay<api::Node> {
 public:
  explicit NodeWriter(Context& context) : Overlay(context) {}

  // Null in a dry run.
  Result<NodePtr> Send(const Symbol& name, const client::Patch& patch, const std::stop_token& stop);

  // Sends what `plan` makes of the node, and after a conflict what it makes of a live one. True
  // where the node was changed. A node that is gone needs nothing.
  Result<bool> Apply(const Symbol& name, const std::function<Plan(const api::Node&, Time)>& plan,
                     const std::stop_token& stop);
};

}  // namespace skiff::controller::nodelifecycle
