#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "pkg/base/lru.h"
#include "pkg/controller/garbagecollector/rules.h"

namespace skiff::controller::garbagecollector {

// Numbers the watches in the order of their start.
using WatchId = std::uint32_t;

// An object that a watch has reported. There is one for each object of the cluster: keep it small.
struct Node {
  Identity identity;
  SharedList<api::OwnerReference> owners;
  std::uint32_t first_edge = 0;  // Its place among the dependents of its first owner.
  WatchId watch : 24 = 0;
  bool terminating : 1 = false;
  bool waiting : 1 = false;
  bool has_waited : 1 = false;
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
  std::function<void(const Identity& dependent, const api::OwnerReference&)> wrong_namespace;
};

// Who owns whom, by UID, and which owners are proved absent. Thread-safe.
//
// All work follows from the present state, and none from the order of changes. So a standby asks
// for none, and Activate finds all of it.
class Graph {
 public:
  explicit Graph(GraphWork work) : work_(std::move(work)) {}

  // Asks for all work that is due, and from now on for that of each change.
  void Activate();
  // Asks again for all work that is due.
  void Reconsider();

  // Where two watches report one UID, the later watch counts.
  void Observe(const Identity& identity, const api::ObjectMeta& object, WatchId watch);
  // A watch reported the deletion, or a live read found nothing there.
  void NoteAbsent(const Identity& identity);
  // `watch` has ended, which says nothing about the object.
  void Forget(const Symbol& uid, WatchId watch);
  // The server accepted our DELETE.
  void NoteTerminating(const Symbol& uid);

  std::optional<Node> Find(const Symbol& uid);
  std::vector<Node> ListDependents(const Symbol& uid);
  Dependents SummarizeDependents(const Symbol& uid);
  // `owner` has the dependent's namespace.
  bool IsProvedAbsent(const Identity& owner);
  // Each place, not yet proved empty, where references put an object that no watch has reported.
  std::vector<Identity> OpenClaims(const Symbol& uid);
  // Whether a dependent holds this waiting object. Asks for the work that would free it.
  bool CheckBlocked(const Symbol& uid);

  struct Orphaning {
    Identity identity;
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
  // A referenced UID that has no node. Each claim is checked by itself, so that a wrong reference
  // harms only the object that carries it.
  struct Unseen {
    std::map<Identity, size_t> claims;  // With the number of references that make it.
    std::set<Identity> absent;
  };

  // All of these need the lock.
  void AskForAllWork(bool with_events);
  void Ask(const std::function<void(const Symbol&)>& work, const Symbol& uid) const;
  void Inspect(const Edge& edge, bool with_event);
  void Link(Node& node, const Node& before);
  void Unlink(Node& node);
  void TidyFormerOwners(const Node& before);
  void Remove(Node& node);
  void SetOrphaning(const Symbol& uid, bool orphaning);
  std::uint32_t& PlaceOf(const Edge& edge);
  Node* NodeOf(const Symbol& uid);
  const Referrers& ReferrersOf(const Symbol& uid) const;
  bool MayBeOnWaitCycle(const Node& node);
  std::optional<Identity> ProofOfAbsence(Identity owner);
  std::vector<Identity> OpenClaimsOf(const Symbol& uid);
  DrawnNode DrawOne(const Symbol& uid);

  static constexpr size_t kRecentlyAbsent = 500;

  const GraphWork work_;
  std::mutex mutex_;
  bool active_ = false;
  std::unordered_map<Symbol, Node> nodes_;
  std::unordered_map<Symbol, Referrers> referrers_;
  std::unordered_map<Edge, std::uint32_t, EdgeHash> later_edges_;  // Like Node::first_edge.
  std::unordered_map<Symbol, Unseen> unseen_;
  // For references that are yet to come. It needs no expiry: a UID is never reused.
  Lru<Identity, bool> recently_absent_{kRecentlyAbsent};
  std::unordered_map<Symbol, std::uint64_t> orphaning_;
  std::uint64_t orphaning_serial_ = 0;
  WaitCycles cycles_;
};

}  // namespace skiff::controller::garbagecollector
