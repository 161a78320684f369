#include "pkg/controller/nodes/nodelifecycle/node_store.h"

namespace skiff::controller::nodelifecycle {
namespace {

constexpr int kAttempts = 5;

bool IsLater(const api::Node& a, const api::Node& b) {
  return api::IsLaterVersion(a.meta.resource_version, b.meta.resource_version);
}

}  // namespace

NodeStore::NodeStore(Context& context)
    : cache_(context.Require<api::Node>()), client_(context.client), clock_(context.clock) {}

NodePtr NodeStore::Find(const Symbol& name) const {
  const std::scoped_lock lock(mutex_);
  const NodePtr cached = cache_.Find({.name = name});
  const auto own = ahead_.find(name);
  return cached && own != ahead_.end() && IsLater(*own->second, *cached) ? own->second : cached;
}

std::vector<NodePtr> NodeStore::List() {
  const std::scoped_lock lock(mutex_);
  std::vector<NodePtr> nodes = cache_.List();
  std::unordered_map<Symbol, NodePtr> still_ahead;
  for (NodePtr& node : nodes) {
    const auto own = ahead_.find(node->meta.name);
    if (own == ahead_.end() || !IsLater(*own->second, *node)) continue;
    node = own->second;
    still_ahead.insert(*own);
  }
  ahead_ = std::move(still_ahead);
  return nodes;
}

Result<NodePtr> NodeStore::Remember(Result<NodePtr> node) {
  if (node && *node) {
    const std::scoped_lock lock(mutex_);
    NodePtr& known = ahead_[(*node)->meta.name];
    if (!known || IsLater(**node, *known)) known = *node;
  }
  return node;
}

Result<NodePtr> NodeStore::ReadLive(const Symbol& name, const std::stop_token& stop) {
  return Remember(client_.Get<api::Node>({.name = name}, stop));
}

Result<NodePtr> NodeStore::Send(const Symbol& name, const client::Patch& patch,
                                const std::stop_token& stop) {
  return Remember(client_.SendPatch<api::Node>({.name = name}, patch, stop));
}

Result<bool> NodeStore::Apply(const Symbol& name,
                              const std::function<Plan(const api::Node&, Time)>& plan,
                              const std::stop_token& stop) {
  Result<NodePtr> node = Find(name);
  for (int attempt = 1; node; ++attempt) {
    const Plan patch = *node ? plan(**node, clock_.WallNow()) : std::nullopt;
    if (!patch) return false;
    node = Send(name, *patch, stop);
    if (node) return *node != nullptr;
    if (node.error().IsConflict() && attempt < kAttempts) node = ReadLive(name, stop);
  }
  if (node.error().ProvesAbsent(name)) return false;
  return node.error();
}

}  // namespace skiff::controller::nodelifecycle
