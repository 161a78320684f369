#include "pkg/controller/nodes/nodelifecycle/node_writer.h"

#include "pkg/controller/conflicts.h"

namespace skiff::controller::nodelifecycle {

Result<NodePtr> NodeWriter::Send(const Symbol& name, const client::Patch& patch,
                                 const std::stop_token& stop) {
  return Record(client_.SendPatch<api::Node>({.name = name}, patch, stop));
}

Result<bool> NodeWriter::Apply(const Symbol& name,
                               const std::function<Plan(const api::Node&, Time)>& plan,
                               const std::stop_token& stop) {
  bool changed = false;
  const Status status = RetryOnConflict([&](bool again) -> Status {
    const Result<NodePtr> node = again ? Get({.name = name}, stop) : Find({.name = name});
    const Plan patch = node && *node ? plan(**node, clock_.WallNow()) : std::nullopt;
    if (!patch) return node.status();
    const Result<NodePtr> stored = Send(name, *patch, stop);
    changed = stored && *stored;
    return stored.status();
  });
  if (status.ok() || status.ProvesAbsent(name)) return changed;
  return status;
}

}  // namespace skiff::controller::nodelifecycle
