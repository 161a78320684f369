#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <unordered_map>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/base/lru.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/cleanup/garbagecollector/rules.h"

namespace skiff::controller::garbagecollector {

// Numbers the watches in the order of their start.
using WatchId = std::uint32_t;

// How long a proof of absence may justify a write: a restore of etcd can bring an owner back.
inline constexpr Duration kProofLifetime = 2s;

enum class Absence : std::uint8_t {
  kUnproved,
  kExpired,  // Proved once. That is a reason to look, and none to write.
  kProved,
};

// An object that a watch has reported. There is one for each object of the cluster: keep it small.
struct Node {
  ObjectIdentity identity;
  SharedList<api::OwnerReference> owners;
  std::uint32_t first_edge = 0;  // Its place among the dependents of its first owner.
  WatchId watch : 24 = 0;
  bool terminating : 1 = false;
  bool waiting : 1 = false;
  bool has_waited : 1 = false;
  bool orphaning : 1 = false;
  bool cached_copy_outdated : 1 = false;
};

struct DrawnNode {
  Node node;
  bool is_virtual = false;  // Only references tell of it.
  bool missing = false;     // Referenced, and proved absent.
};

// The work that a graph asks for. These are called under its lock.
struct GraphWork {
  std::function<void(const Symbol& uid)> examine;  // It may be garbage, or done waiting.
  std::function<void(const Symbol& uid)> look_up;  // Referenced, and not reported by any watch.
  std::function<void(const Symbol& uid)> orphan;   // It has started or stopped orphaning.
  std::function<void(const ObjectIdentity& dependent, const api::OwnerReference&)> wrong_namespace;
};

// Who owns whom, by UID, and which owners are proved absent. Thread-safe.
//
// All work follows from the present state, and none from the order of changes. So a standby asks
// for none, and Activate finds all of it.
//
// A UID may have several nodes, since some aggregated APIs show another resource's objects.
class Graph {
 public:
  Graph(GraphWork work, const Clock& clock) : work_(std::move(work)), clock_(clock) {}

  // Asks for all work that is due, and from now on for that of each change.
  void Activate();
  // Asks again for all work that is due.
  void Reconsider();

  // Where two watches report one object, the later watch counts.
  void Observe(const ObjectIdentity& identity, const api::ObjectMeta& object, WatchId watch);
  // A watch reported the deletion, or a live read found nothing there.
  void NoteAbsent(const ObjectIdentity& identity);
  // A live read found the object, which refutes any proof of its absence.
  void NotePresent(const ObjectIdentity& identity);
  // Call when any resource is listed anew: what was missed may have been a restore.
  void ExpireProofsOfAbsence();
  // `watch` has ended, which says nothing about the object.
  void Forget(const Symbol& uid, WatchId watch);
  // The server accepted our DELETE.
  void NoteTerminating(const ObjectIdentity& identity);

  std::vector<Node> Find(const Symbol& uid);
  bool Contains(const ObjectIdentity& identity);
  std::vector<Node> ListDependents(const Symbol& uid);
  Dependents SummarizeDependents(const Symbol& uid);
  // `owner` has the dependent's namespace.
  Absence AbsenceOf(const ObjectIdentity& owner);
  // Each place, not yet proved empty, where references put an object that no watch has reported.
  std::vector<ObjectIdentity> OpenClaims(const Symbol& uid);
  // Whether a dependent holds this waiting object. Asks for the work that would free it.
  bool CheckBlocked(const Symbol& uid);

  struct Orphaning {
    ObjectIdentity identity;
    Symbol scope;              // The namespace of its dependents. Empty for any.
    std::uint64_t serial = 0;  // Differs each time that the finalizer is set anew.
  };
  std::optional<Orphaning> FindOrphaning(const Symbol& uid);
  std::vector<Orphaning> ListOrphaning();

  // All that has an owner or a dependent; with `uids`, only what is connected to those.
  std::vector<DrawnNode> Draw(const std::vector<Symbol>& uids);

 private:
  // One reference of one dependent.
  struct Edge {
    Node* dependent = nullptr;
    std::uint32_t index = 0;

    const api::OwnerReference& reference() const { return dependent->owners[index]; }
    bool operator==(const Edge&) const = default;
  };
  struct EdgeHash {
    size_t operator()(const Edge& edge) const noexcept {
      return HashOf(edge.dependent, edge.index);
    }
  };
  // The references to one UID.
  struct Referrers {
    std::vector<Edge> edges;
    std::uint32_t blocking = 0;
    std::uint32_t from_waiting = 0;
  };
  struct Proof {
    std::uint64_t epoch = 0;
    Duration made{};  // By Clock::SinceBoot.
    auto operator<=>(const Proof&) const = default;
  };
  using PlacedProof = std::pair<ObjectIdentity, Proof>;
  // A referenced UID that has no node. Each claim is checked by itself, so that a wrong reference
  // harms only the object that carries it.
  struct Unseen {
    std::map<ObjectIdentity, size_t> claims;  // With the number of references that make it.
    std::map<ObjectIdentity, Proof> absent;
  };

  using Nodes = std::unordered_multimap<Symbol, Node>;

  void AskForAllWork(bool with_events) REQUIRES_LOCK(mutex_);
  void Ask(const std::function<void(const Symbol&)>& work, const Symbol& uid) const
      REQUIRES_LOCK(mutex_);
  void Inspect(const Edge& edge, bool with_event) REQUIRES_LOCK(mutex_);
  void Link(Node& node, const Node& before) REQUIRES_LOCK(mutex_);
  void Unlink(Node& node) REQUIRES_LOCK(mutex_);
  void TidyFormerOwners(const Node& before) REQUIRES_LOCK(mutex_);
  void Remove(Node& node) REQUIRES_LOCK(mutex_);
  void UpdateOrphaning(const Symbol& uid) REQUIRES_LOCK(mutex_);
  std::uint32_t& PlaceOf(const Edge& edge) REQUIRES_LOCK(mutex_);
  std::ranges::subrange<Nodes::iterator> NodesOf(const Symbol& uid) REQUIRES_LOCK(mutex_);
  Node* NodeOf(const ObjectIdentity& identity) REQUIRES_LOCK(mutex_);
  const Node* OwnerOf(const Edge& edge) REQUIRES_LOCK(mutex_);
  bool Waits(const Symbol& uid) REQUIRES_LOCK(mutex_);
  const Referrers& ReferrersOf(const Symbol& uid) const REQUIRES_LOCK(mutex_);
  bool MayBeOnWaitCycle(const Node& node) REQUIRES_LOCK(mutex_);
  std::optional<PlacedProof> ProofOfAbsence(ObjectIdentity owner) REQUIRES_LOCK(mutex_);
  std::vector<ObjectIdentity> OpenClaimsOf(const Symbol& uid) REQUIRES_LOCK(mutex_);
  DrawnNode DrawOne(const Symbol& uid) REQUIRES_LOCK(mutex_);

  static constexpr size_t kRecentlyAbsent = 500;

  const GraphWork work_;
  const Clock& clock_;
  Mutex mutex_;
  bool active_ GUARDED_BY(mutex_) = false;
  Nodes nodes_ GUARDED_BY(mutex_);
  std::unordered_map<Symbol, Referrers> referrers_ GUARDED_BY(mutex_);
  std::unordered_map<Edge, std::uint32_t, EdgeHash> later_edges_
      GUARDED_BY(mutex_);  // Like Node::first_edge.
  std::unordered_map<Symbol, Unseen> unseen_ GUARDED_BY(mutex_);
  // For references that are yet to come.
  Lru<ObjectIdentity, Proof> recently_absent_ GUARDED_BY(mutex_){kRecentlyAbsent};
  std::uint64_t proof_epoch_ GUARDED_BY(mutex_) = 0;  // Proofs of an earlier one have expired.
  std::unordered_map<Symbol, Orphaning> orphaning_ GUARDED_BY(mutex_);
  std::uint64_t orphaning_serial_ GUARDED_BY(mutex_) = 0;
  WaitCycles cycles_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::garbagecollector
