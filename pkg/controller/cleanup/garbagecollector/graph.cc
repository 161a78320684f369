#include "pkg/controller/cleanup/garbagecollector/graph.h"

#include <algorithm>
#include <unordered_set>

namespace skiff::controller::garbagecollector {
namespace {

static_assert(sizeof(Node) <= 40, "with its key and link, a node should fit 64 bytes of heap");

constexpr WatchId kWatchIdMask = (1U << 24U) - 1;

// A waiting owner is checked each time a dependent goes. Reminding more dependents than this each
// time would take quadratic time, and all were queued when the owner began to wait.
constexpr size_t kMostDependentsToRemind = 100;

}  // namespace

void Graph::Activate() {
  const MutexLock lock(mutex_);
  active_ = true;
  AskForAllWork(/*with_events=*/true);
}

void Graph::Reconsider() {
  const MutexLock lock(mutex_);
  if (active_) AskForAllWork(/*with_events=*/false);
}

void Graph::Observe(const ObjectIdentity& identity, const api::ObjectMeta& object, WatchId watch) {
  const Symbol& uid = identity.uid;
  if (uid.empty()) return;
  const MutexLock lock(mutex_);
  Node* known = NodeOf(identity);
  Node& node = known != nullptr ? *known : nodes_.emplace(uid, Node())->second;
  if (watch < node.watch) return;
  node.watch = watch & kWatchIdMask;
  node.terminating = node.terminating || object.terminating();

  const Node before = node;
  const bool discovered = known == nullptr;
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
  node.orphaning = IsOrphaning(object);
  if (node.orphaning != before.orphaning) UpdateOrphaning(uid);
}

void Graph::NoteAbsent(const ObjectIdentity& identity) {
  const Duration now = clock_.SinceBoot();
  const MutexLock lock(mutex_);
  const Proof proof{.epoch = proof_epoch_, .made = now};
  recently_absent_.Put(identity, proof);
  const Symbol& uid = identity.uid;
  const bool was_orphaning = orphaning_.contains(uid);
  Node* node = NodeOf(identity);
  const bool deleted = node != nullptr;
  if (deleted) Remove(*node);

  const auto unseen = unseen_.find(uid);
  const bool is_news = unseen == unseen_.end()
                           ? deleted
                           : unseen->second.absent.insert_or_assign(identity, proof).second;
  if (!is_news) return;
  for (const Edge& edge : ReferrersOf(uid).edges) {
    // These have most likely been released, and their watch is behind.
    if (was_orphaning) edge.dependent->cached_copy_outdated = true;
    const api::OwnerReference& reference = edge.reference();
    if (!Matches(reference, edge.dependent->identity.ns, identity)) continue;
    if (reference.kind != identity.kind && unseen != unseen_.end()) {
      unseen->second.absent.insert_or_assign(IdentityOf(reference, identity.ns), proof);
    }
    Inspect(edge, /*with_event=*/false);
  }
  if (deleted && !OpenClaimsOf(uid).empty()) Ask(work_.look_up, uid);
}

void Graph::NotePresent(const ObjectIdentity& identity) {
  const MutexLock lock(mutex_);
  recently_absent_.Erase(identity);
  const auto unseen = unseen_.find(identity.uid);
  if (unseen != unseen_.end() && unseen->second.absent.erase(identity) > 0) {
    Ask(work_.look_up, identity.uid);
  }
}

void Graph::ExpireProofsOfAbsence() {
  const MutexLock lock(mutex_);
  ++proof_epoch_;
}

void Graph::Forget(const Symbol& uid, WatchId watch) {
  const MutexLock lock(mutex_);
  for (auto& [key, node] : NodesOf(uid)) {
    if (node.watch != watch) continue;
    Remove(node);
    if (unseen_.contains(uid)) Ask(work_.look_up, uid);
    return;
  }
}

void Graph::NoteTerminating(const ObjectIdentity& identity) {
  const MutexLock lock(mutex_);
  if (Node* node = NodeOf(identity)) node->terminating = true;
}

std::vector<Node> Graph::Find(const Symbol& uid) {
  const MutexLock lock(mutex_);
  std::vector<Node> found;
  for (const auto& [key, node] : NodesOf(uid)) found.push_back(node);
  return found;
}

bool Graph::Contains(const ObjectIdentity& identity) {
  const MutexLock lock(mutex_);
  return NodeOf(identity) != nullptr;
}

std::vector<Node> Graph::ListDependents(const Symbol& uid) {
  const MutexLock lock(mutex_);
  std::vector<Node> dependents;
  std::unordered_set<const Node*> listed;
  for (const Edge& edge : ReferrersOf(uid).edges) {
    if (listed.insert(edge.dependent).second) dependents.push_back(*edge.dependent);
  }
  return dependents;
}

Dependents Graph::SummarizeDependents(const Symbol& uid) {
  const MutexLock lock(mutex_);
  const Referrers& referrers = ReferrersOf(uid);
  if (referrers.from_waiting > 0) return Dependents::kSomeWaiting;
  return referrers.edges.empty() ? Dependents::kNone : Dependents::kSome;
}

Absence Graph::AbsenceOf(const ObjectIdentity& owner) {
  const MutexLock lock(mutex_);
  const std::optional<PlacedProof> found = ProofOfAbsence(owner);
  if (!found) return Absence::kUnproved;
  const Proof& proof = found->second;
  const bool holds =
      proof.epoch == proof_epoch_ && clock_.SinceBoot() - proof.made <= kProofLifetime;
  return holds ? Absence::kProved : Absence::kExpired;
}

std::vector<ObjectIdentity> Graph::OpenClaims(const Symbol& uid) {
  const MutexLock lock(mutex_);
  return OpenClaimsOf(uid);
}

bool Graph::CheckBlocked(const Symbol& uid) {
  const MutexLock lock(mutex_);
  const auto blocked = [&](const Symbol& owner) REQUIRES_LOCK(mutex_) {
    return ReferrersOf(owner).blocking > cycles_.BlockersOnCycle(owner);
  };
  const auto waiting_blockers = [&](const Symbol& owner) REQUIRES_LOCK(mutex_) {
    std::vector<Symbol> blockers;
    for (const Edge& edge : ReferrersOf(owner).edges) {
      if (edge.dependent->waiting && IsBlocking(edge.reference())) {
        blockers.push_back(edge.dependent->identity.uid);
      }
    }
    return blockers;
  };

  // It has changed since the caller looked, and is asked for again if it waits again.
  if (!Waits(uid)) return true;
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
  const MutexLock lock(mutex_);
  const auto found = orphaning_.find(uid);
  if (found == orphaning_.end()) return std::nullopt;
  return found->second;
}

std::vector<Graph::Orphaning> Graph::ListOrphaning() {
  const MutexLock lock(mutex_);
  std::vector<Orphaning> all;
  all.reserve(orphaning_.size());
  for (const auto& [uid, owner] : orphaning_) all.push_back(owner);
  return all;
}

std::vector<DrawnNode> Graph::Draw(const std::vector<Symbol>& uids) {
  const MutexLock lock(mutex_);
  std::vector<Symbol> pending = uids;
  if (uids.empty()) {
    for (const auto& [uid, referrers] : referrers_) pending.push_back(uid);
  }
  std::vector<DrawnNode> drawn;
  std::unordered_set<Symbol> visited;
  while (!pending.empty()) {
    const Symbol uid = std::move(pending.back());
    pending.pop_back();
    const auto is_owned = [](const auto& entry) { return !entry.second.owners.empty(); };
    const bool connected = referrers_.contains(uid) || std::ranges::any_of(NodesOf(uid), is_owned);
    if (!connected || !visited.insert(uid).second) continue;
    drawn.push_back(DrawOne(uid));
    for (const api::OwnerReference& owner : drawn.back().node.owners) pending.push_back(owner.uid);
    for (const Edge& edge : ReferrersOf(uid).edges) pending.push_back(edge.dependent->identity.uid);
  }
  return drawn;
}

DrawnNode Graph::DrawOne(const Symbol& uid) {
  if (const auto nodes = NodesOf(uid); !nodes.empty()) {
    const auto owner_count = [](const auto& entry) { return entry.second.owners.size(); };
    return {.node = std::ranges::max_element(nodes, {}, owner_count)->second};
  }
  if (const std::vector<ObjectIdentity> claims = OpenClaimsOf(uid); !claims.empty()) {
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
  for (const auto& [uid, owner] : orphaning_) Ask(work_.orphan, uid);
}

void Graph::Ask(const std::function<void(const Symbol&)>& work, const Symbol& uid) const {
  if (active_) work(uid);
}

// The one rule for when a reference makes its dependent worth a look.
void Graph::Inspect(const Edge& edge, bool with_event) {
  if (!active_) return;
  const ObjectIdentity& dependent = edge.dependent->identity;
  const api::OwnerReference& reference = edge.reference();
  if (const Node* owner = OwnerOf(edge)) {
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
      if (const std::optional<PlacedProof> proof = ProofOfAbsence(claim->first)) {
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
      std::map<ObjectIdentity, size_t>& claims = unseen->second.claims;
      const auto claim = claims.find(IdentityOf(reference, before.identity.ns));
      if (claim != claims.end() && claim->second == 0) claims.erase(claim);
    }
    if (Waits(reference.uid)) Ask(work_.examine, reference.uid);
  }
}

void Graph::Remove(Node& node) {
  const Node before = node;
  const Symbol& uid = before.identity.uid;
  Unlink(node);
  nodes_.erase(std::ranges::find(NodesOf(uid), &node, [](auto& entry) { return &entry.second; }));
  if (!nodes_.contains(uid)) {
    for (const Edge& edge : ReferrersOf(uid).edges) {
      ++unseen_[uid].claims[IdentityOf(edge.reference(), edge.dependent->identity.ns)];
    }
  }
  TidyFormerOwners(before);
  if (before.waiting) cycles_.NoteChange(uid, /*may_be_on_cycle_now=*/false);
  if (before.orphaning) UpdateOrphaning(uid);
}

void Graph::UpdateOrphaning(const Symbol& uid) {
  orphaning_.erase(uid);
  for (const auto& [key, node] : NodesOf(uid)) {
    if (!node.orphaning) continue;
    const Symbol& ns = node.identity.ns;
    Orphaning& owner =
        orphaning_.try_emplace(uid, node.identity, ns, ++orphaning_serial_).first->second;
    if (owner.scope != ns) owner.scope = Symbol();
  }
  Ask(work_.orphan, uid);
}

std::uint32_t& Graph::PlaceOf(const Edge& edge) {
  return edge.index == 0 ? edge.dependent->first_edge : later_edges_[edge];
}

std::ranges::subrange<Graph::Nodes::iterator> Graph::NodesOf(const Symbol& uid) {
  const auto [first, last] = nodes_.equal_range(uid);
  return {first, last};
}

Node* Graph::NodeOf(const ObjectIdentity& identity) {
  for (auto& [uid, node] : NodesOf(identity.uid)) {
    if (node.identity == identity) return &node;
  }
  return nullptr;
}

// The node that the reference means, or else any with its UID.
const Node* Graph::OwnerOf(const Edge& edge) {
  const Node* found = nullptr;
  for (const auto& [uid, node] : NodesOf(edge.reference().uid)) {
    found = &node;
    if (Matches(edge.reference(), edge.dependent->identity.ns, node.identity)) break;
  }
  return found;
}

bool Graph::Waits(const Symbol& uid) {
  return std::ranges::any_of(NodesOf(uid), [](const auto& entry) { return entry.second.waiting; });
}

const Graph::Referrers& Graph::ReferrersOf(const Symbol& uid) const {
  static const Referrers kNone;
  const auto found = referrers_.find(uid);
  return found == referrers_.end() ? kNone : found->second;
}

bool Graph::MayBeOnWaitCycle(const Node& node) {
  return node.waiting && ReferrersOf(node.identity.uid).from_waiting > 0 &&
         std::ranges::any_of(node.owners,
                             [&](const api::OwnerReference& reference) REQUIRES_LOCK(mutex_) {
                               return IsBlocking(reference) && Waits(reference.uid);
                             });
}

std::optional<Graph::PlacedProof> Graph::ProofOfAbsence(ObjectIdentity owner) {
  const auto unseen = unseen_.find(owner.uid);
  const auto find = [&]() REQUIRES_LOCK(mutex_) -> std::optional<PlacedProof> {
    if (unseen != unseen_.end()) {
      const auto kept = unseen->second.absent.find(owner);
      if (kept != unseen->second.absent.end()) return *kept;
    }
    const Proof* recent = recently_absent_.Find(owner);
    return recent == nullptr ? std::nullopt : std::optional(PlacedProof(owner, *recent));
  };
  const std::optional<PlacedProof> here = find();
  owner.ns = Symbol();  // Its kind may have no namespaces.
  const std::optional<PlacedProof> anywhere = find();
  return !here || (anywhere && anywhere->second > here->second) ? anywhere : here;
}

std::vector<ObjectIdentity> Graph::OpenClaimsOf(const Symbol& uid) {
  std::vector<ObjectIdentity> open;
  if (const auto unseen = unseen_.find(uid); unseen != unseen_.end()) {
    for (const auto& [claim, references] : unseen->second.claims) {
      if (!ProofOfAbsence(claim)) open.push_back(claim);
    }
  }
  return open;
}

}  // namespace skiff::controller::garbagecollector
