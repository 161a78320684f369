#pragma once

#include <unordered_map>
#include <unordered_set>

#include "pkg/base/mutex.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/workloads/daemonset/plan.h"

namespace skiff::controller::daemonset {

// What the leader knows of one DaemonSet from pass to pass: which pods are on which node, and the
// census of these nodes. Events note what has changed, and a pass examines only that. Thread-safe.
class Ledger {
 public:
  struct Sources {
    Clock& clock;
    Overlay<api::Pod>& pods;
    Overlay<api::Node>& nodes;
    bool dry_run = false;
  };

  Ledger(const Sources& sources, api::Ptr<api::DaemonSet> set)
      : sources_(sources), set_(std::move(set)) {}

  // Any state of a pod that is or was the set's.
  void NotePod(const api::Pod& pod);
  // All of the set's pods.
  void NoteAllPods(const workloads::Pods& pods);
  // Returns whether it matters to the set. `node` is null for one that has gone.
  bool NoteNode(const Symbol& name, const api::Node* node);
  void NoteAllNodes();
  // A failed pod was deleted there, so the next one has to wait.
  void NoteKill(const Symbol& node);

  // Claiming takes time by the set's pods, so a pass does it only on demand.
  void DemandClaims();
  void DemandClaimsFor(const api::Pod& pod);  // If that is to be adopted or released.
  bool TakeDemandForClaims();

  struct Survey {
    Plan plan;
    api::DaemonSetStatus status;
    std::optional<Duration> expires;
    size_t examined = 0;  // Nodes.
  };
  // Another template or `hash` than the last time takes an examination of every node.
  Survey TakeSurvey(api::Ptr<api::DaemonSet> set, const Symbol& hash);
  bool IsOnAPod(const Symbol& hash) const;

 private:
  struct PodEntry {
    Symbol name;
    Symbol hash;
  };
  // Only for a node that is wanted or has pods.
  struct NodeEntry {
    std::vector<PodEntry> pods;
    Marks marks;
    Fit fit = Fit::kMissing;
  };
  struct Kill {
    Instant at;
    Duration gap{};  // Before the next.
  };

  void NotePodLocked(const api::Pod& pod) REQUIRES_LOCK(mutex_);
  void EnterPodLocked(NodeEntry& entry, const api::Pod& pod) REQUIRES_LOCK(mutex_);
  bool CountsLocked(const api::Pod& pod) const REQUIRES_LOCK(mutex_);
  void ExamineLocked(const Symbol& name, Instant now) REQUIRES_LOCK(mutex_);

  const Sources sources_;

  mutable Mutex mutex_;
  api::Ptr<api::DaemonSet> set_ GUARDED_BY(mutex_);
  Symbol hash_ GUARDED_BY(mutex_);
  bool claims_demanded_ GUARDED_BY(mutex_) = true;
  bool all_changed_ GUARDED_BY(mutex_) = true;
  Census census_ GUARDED_BY(mutex_);
  std::unordered_map<Symbol, size_t> pods_with_hash_ GUARDED_BY(mutex_);
  // These are by the node's name. Pods without a node are under the empty one.
  std::unordered_map<Symbol, NodeEntry> nodes_ GUARDED_BY(mutex_);
  std::unordered_set<Symbol> changed_ GUARDED_BY(mutex_);
  std::unordered_map<Symbol, Instant> expiries_ GUARDED_BY(mutex_);
  std::unordered_map<Symbol, Kill> kills_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::daemonset
