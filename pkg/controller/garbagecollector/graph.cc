#include "pkg/controller/garbagecollector/graph.h"

#include <algorithm>
#include <unordered_set>

namespace skiff::controller::garbagecollector {
namespace {

static_assert(sizeof(Node) <= 56, "with its key and link, a node should fit 80 bytes of heap");

constexpr WatchId kWatchIdMask = (1U << 24U) - 1;

// A waiting owner is checked each time a dependent goes. Reminding more dependents than this each
// time would take quadratic time, and all were queued when the owner began to wait.
constexpr size_t kMostDependentsToRemind = 100;

}  // namespace

void Graph::Activate() {
  const std::scoped_lock lock(mutex_);
  active_ = true;
  AskForAllWork(/*with_events=*/true);
}

void Graph::Reconsider() {
  const std::scoped_lock lock(mutex_);
  if (active_) AskForAllWork(/*with_events=*/false);
}

void Graph::Observe(const Identity& identity, const api::ObjectMeta& object, WatchId watch) {
  const Symbol& uid = identity.uid;
  if (uid.empty()) return;
  const std::scoped_lock lock(mutex_);
  Node& node = nodes_[uid];
  if (watch < node.watch) return;
  node.watch = watch & kWatchIdMask;
  node.terminating = node.terminating || object.terminating();

  const Node before = node;
  const bool discovered = before.identity != identity;
  const bool waiting = IsWaiting(object);
  if (discovered || before.owners != object.owners || before.waiting != waiting) {
    Unlink(node);
    node.identity = identity;
    node.owners = object.owners;
    node.waiting = waiting;
    node.has_waited = node.has_waited || waiting;
    node.cached_copy_outdated = false;
    if (discovered) {
      unseen_.erase(uid);
      recently_absent_.Erase(identity);
    }
    if (discovered || (waiting && !before.waiting)) {
      for (const Edge& edge : ReferrersOf(uid).edges) Inspect(edge, /*with_event=*/discovered);
    }
    Link(node, before);
    TidyFormerOwners(before);
    if (waiting || before.waiting) cycles_.NoteChange(uid, MayBeOnWaitCycle(node));
    if (waiting) Ask(work_.examine, uid);
  } else {
    node.identity.api_version = identity.api_version;
  }
  SetOrphaning(uid, IsOrphaning(object));
}

void Graph::NoteAbsent(const Identity& identity) {
  const std::scoped_lock lock(mutex_);
  recently_absent_.Put(identity, true);
  const Symbol& uid = identity.uid;
  const bool was_orphaning = orphaning_.contains(uid);
  Node* node = NodeOf(uid);
  const bool deleted = node != nullptr && node->identity == identity;
  if (deleted) Remove(*node);

  const auto unseen = unseen_.find(uid);
  if (unseen == unseen_.end() || !unseen->second.absent.insert(identity).second) return;
  for (const Edge& edge : ReferrersOf(uid).edges) {
    // These have most likely been released, and their watch is behind.
    if (was_orphaning) edge.dependent->cached_copy_outdated = true;
    if (Matches(edge.reference(), edge.dependent->identity.ns, identity)) {
      Inspect(edge, /*with_event=*/false);
    }
  }
  if (deleted && !OpenClaimsOf(uid).empty()) Ask(work_.look_up, uid);
}

void Graph::Forget(const Symbol& uid, WatchId watch) {
  const std::scoped_lock lock(mutex_);
  Node* node = NodeOf(uid);
  if (node == nullptr || node->watch != watch) return;
  Remove(*node);
  if (unseen_.contains(uid)) Ask(work_.look_up, uid);
}

void Graph::NoteTerminating(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  if (Node* node = NodeOf(uid)) node->terminating = true;
}

std::optional<Node> Graph::Find(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  const Node* node = NodeOf(uid);
  return node == nullptr ? std::nullopt : std::optional(*node);
}

std::vector<Node> Graph::ListDependents(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  std::vector<Node> dependents;
  std::unordered_set<const Node*> listed;
  for (const Edge& edge : ReferrersOf(uid).edges) {
    if (listed.insert(edge.dependent).second) dependents.push_back(*edge.dependent);
  }
  return dependents;
}

Dependents Graph::SummarizeDependents(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  const Referrers& referrers = ReferrersOf(uid);
  if (referrers.from_waiting > 0) return Dependents::kSomeWaiting;
  return referrers.edges.empty() ? Dependents::kNone : Dependents::kSome;
}

bool Graph::IsProvedAbsent(const Identity& owner) {
  const std::scoped_lock lock(mutex_);
  return ProofOfAbsence(owner).has_value();
}

std::vector<Identity> Graph::OpenClaims(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  return OpenClaimsOf(uid);
}

bool Graph::CheckBlocked(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  const auto blocked = [&](const Symbol& owner) {
    return ReferrersOf(owner).blocking > cycles_.BlockersOnCycle(owner);
  };
  const auto waiting_blockers = [&](const Symbol& owner) {
    std::vector<Symbol> blockers;
    for (const Edge& edge : ReferrersOf(owner).edges) {
      if (edge.dependent->waiting && IsBlocking(edge.reference())) {
        blockers.push_back(edge.dependent->identity.uid);
      }
    }
    return blockers;
  };

  const Node* node = NodeOf(uid);
  // It has changed since the caller looked, and is asked for again if it waits again.
  if (node == nullptr || !node->waiting) return true;
  const Referrers& referrers = ReferrersOf(uid);
  if (referrers.from_waiting > 0) {
    for (const Symbol& member : cycles_.Explore(uid, waiting_blockers)) {
      if (member != uid && !blocked(member)) Ask(work_.examine, member);
    }
  }
  if (referrers.edges.size() <= kMostDependentsToRemind) {
    for (const Edge& edge : referrers.edges) {
      if (IsBlocking(edge.reference())) Inspect(edge, /*with_event=*/false);
    }
  }
  return blocked(uid);
}

std::optional<Graph::Orphaning> Graph::FindOrphaning(const Symbol& uid) {
  const std::scoped_lock lock(mutex_);
  const auto found = orphaning_.find(uid);
  if (found == orphaning_.end()) return std::nullopt;
  return Orphaning{.identity = nodes_.at(uid).identity, .serial = found->second};
}

std::vector<Graph::Orphaning> Graph::ListOrphaning() {
  const std::scoped_lock lock(mutex_);
  std::vector<Orphaning> all;
  all.reserve(orphaning_.size());
  for (const auto& [uid, serial] : orphaning_) {
    all.push_back({.identity = nodes_.at(uid).identity, .serial = serial});
  }
  return all;
}

std::vector<DrawnNode> Graph::Draw(const std::vector<Symbol>& uids) {
  const std::scoped_lock lock(mutex_);
  std::vector<Symbol> pending = uids;
  if (uids.empty()) {
    for (const auto& [uid, referrers] : referrers_) pending.push_back(uid);
  }
  std::vector<DrawnNode> drawn;
  std::unordered_set<Symbol> visited;
  while (!pending.empty()) {
    const Symbol uid = std::move(pending.back());
    pending.pop_back();
    const Node* node = NodeOf(uid);
    const bool connected = referrers_.contains(uid) || (node != nullptr && !node->owners.empty());
    if (!connected || !visited.insert(uid).second) continue;
    drawn.push_back(DrawOne(uid));
    for (const api::OwnerReference& owner : drawn.back().node.owners) pending.push_back(owner.uid);
    for (const Edge& edge : ReferrersOf(uid).edges) pending.push_back(edge.dependent->identity.uid);
  }
  return drawn;
}

DrawnNode Graph::DrawOne(const Symbol& uid) {
  if (const Node* node = NodeOf(uid)) return {.node = *node};
  if (const std::vector<Identity> claims = OpenClaimsOf(uid); !claims.empty()) {
    return {.node = {.identity = claims.front()}, .is_virtual = true};
  }
  return {.node = {.identity = IdentityOf(ReferrersOf(uid).edges.front().reference(), Symbol())},
          .missing = true};
}

void Graph::AskForAllWork(bool with_events) {
  for (const auto& [uid, referrers] : referrers_) {
    for (const Edge& edge : referrers.edges) Inspect(edge, with_events);
  }
  for (const auto& [uid, node] : nodes_) {
    if (node.waiting) Ask(work_.examine, uid);
  }
  for (const auto& [uid, unseen] : unseen_) {
    if (!OpenClaimsOf(uid).empty()) Ask(work_.look_up, uid);
  }
  for (const auto& [uid, serial] : orphaning_) Ask(work_.orphan, uid);
}

void Graph::Ask(const std::function<void(const Symbol&)>& work, const Symbol& uid) const {
  if (active_) work(uid);
}

// The one rule for when a reference makes its dependent worth a look.
void Graph::Inspect(const Edge& edge, bool with_event) {
  if (!active_) return;
  const Identity& dependent = edge.dependent->identity;
  const api::OwnerReference& reference = edge.reference();
  if (const Node* owner = NodeOf(reference.uid)) {
    if (with_event && !owner->identity.ns.empty() && owner->identity.ns != dependent.ns) {
      work_.wrong_namespace(dependent, reference);
    }
    if (!owner->waiting && Matches(reference, dependent.ns, owner->identity)) return;
  } else if (!ProofOfAbsence(IdentityOf(reference, dependent.ns))) {
    return;
  }
  if (!edge.dependent->terminating) work_.examine(dependent.uid);
}

void Graph::Link(Node& node, const Node& before) {
  std::unordered_set<Symbol> former_owners;
  for (const api::OwnerReference& owner : before.owners) former_owners.insert(owner.uid);

  for (Edge edge{.dependent = &node}; edge.index < node.owners.size(); ++edge.index) {
    const api::OwnerReference& reference = edge.reference();
    Referrers& referrers = referrers_[reference.uid];
    PlaceOf(edge) = static_cast<std::uint32_t>(referrers.edges.size());
    referrers.edges.push_back(edge);
    if (IsBlocking(reference)) ++referrers.blocking;
    if (node.waiting) ++referrers.from_waiting;

    if (!nodes_.contains(reference.uid)) {
      Unseen& unseen = unseen_[reference.uid];
      const auto [claim, is_new] =
          unseen.claims.try_emplace(IdentityOf(reference, node.identity.ns));
      ++claim->second;
      if (const std::optional<Identity> proof = ProofOfAbsence(claim->first)) {
        unseen.absent.insert(*proof);
      } else if (is_new) {
        Ask(work_.look_up, reference.uid);
      }
    }
    Inspect(edge, /*with_event=*/!former_owners.contains(reference.uid));
  }
}

// Leaves empty entries for TidyFormerOwners, so that a proof survives linking the node anew.
void Graph::Unlink(Node& node) {
  for (Edge edge{.dependent = &node}; edge.index < node.owners.size(); ++edge.index) {
    const api::OwnerReference& reference = edge.reference();
    Referrers& referrers = referrers_.at(reference.uid);
    const std::uint32_t place = PlaceOf(edge);
    referrers.edges[place] = referrers.edges.back();
    PlaceOf(referrers.edges[place]) = place;
    referrers.edges.pop_back();
    if (edge.index > 0) later_edges_.erase(edge);
    if (IsBlocking(reference)) --referrers.blocking;
    if (node.waiting) --referrers.from_waiting;

    if (const auto unseen = unseen_.find(reference.uid); unseen != unseen_.end()) {
      --unseen->second.claims.at(IdentityOf(reference, node.identity.ns));
    }
  }
}

void Graph::TidyFormerOwners(const Node& before) {
  for (const api::OwnerReference& reference : before.owners) {
    if (ReferrersOf(reference.uid).edges.empty()) {
      referrers_.erase(reference.uid);
      unseen_.erase(reference.uid);
    } else if (const auto unseen = unseen_.find(reference.uid); unseen != unseen_.end()) {
      std::map<Identity, size_t>& claims = unseen->second.claims;
      const auto claim = claims.find(IdentityOf(reference, before.identity.ns));
      if (claim != claims.end() && claim->second == 0) claims.erase(claim);
    }
    const Node* owner = NodeOf(reference.uid);
    if (owner != nullptr && owner->waiting) Ask(work_.examine, reference.uid);
  }
}

void Graph::Remove(Node& node) {
  const Node before = node;
  const Symbol& uid = before.identity.uid;
  Unlink(node);
  nodes_.erase(uid);
  for (const Edge& edge : ReferrersOf(uid).edges) {
    ++unseen_[uid].claims[IdentityOf(edge.reference(), edge.dependent->identity.ns)];
  }
  TidyFormerOwners(before);
  if (before.waiting) cycles_.NoteChange(uid, /*may_be_on_cycle_now=*/false);
  SetOrphaning(uid, false);
}

void Graph::SetOrphaning(const Symbol& uid, bool orphaning) {
  if (orphaning == orphaning_.contains(uid)) return;
  if (orphaning) {
    orphaning_.emplace(uid, ++orphaning_serial_);
  } else {
    orphaning_.erase(uid);
  }
  Ask(work_.orphan, uid);
}

std::uint32_t& Graph::PlaceOf(const Edge& edge) {
  return edge.index == 0 ? edge.dependent->first_edge : later_edges_[edge];
}

Node* Graph::NodeOf(const Symbol& uid) {
  const auto found = nodes_.find(uid);
  return found == nodes_.end() ? nullptr : &found->second;
}

const Graph::Referrers& Graph::ReferrersOf(const Symbol& uid) const {
  static const Referrers kNone;
  const auto found = referrers_.find(uid);
  return found == referrers_.end() ? kNone : found->second;
}

bool Graph::MayBeOnWaitCycle(const Node& node) {
  return node.waiting && ReferrersOf(node.identity.uid).from_waiting > 0 &&
         std::ranges::any_of(node.owners, [&](const api::OwnerReference& reference) {
           const Node* owner = NodeOf(reference.uid);
           return IsBlocking(reference) && owner != nullptr && owner->waiting;
         });
}

std::optional<Identity> Graph::ProofOfAbsence(Identity owner) {
  const auto unseen = unseen_.find(owner.uid);
  const auto proved = [&] {
    return (unseen != unseen_.end() && unseen->second.absent.contains(owner)) ||
           recently_absent_.Find(owner) != nullptr;
  };
  if (proved()) return owner;
  owner.ns = Symbol();  // Its kind may have no namespaces.
  return proved() ? std::optional(owner) : std::nullopt;
}

std::vector<Identity> Graph::OpenClaimsOf(const Symbol& uid) {
  std::vector<Identity> open;
  if (const auto unseen = unseen_.find(uid); unseen != unseen_.end()) {
    for (const auto& [claim, references] : unseen->second.claims) {
      if (!ProofOfAbsence(claim)) open.push_back(claim);
    }
  }
  return open;
}

}  // namespace skiff::controller::garbagecollector
