#pragma once

// The decisions for a DaemonSet. Each node is examined by itself, and a census adds the findings
// up, so that a pass need only examine the nodes where something has changed.

#include <array>
#include <bitset>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "pkg/controller/workloads/daemonset/placement.h"
#include "pkg/controller/workloads/pod_states.h"
#include "pkg/controller/workloads/revisioned/revisions.h"

namespace skiff::controller::daemonset {

// Of creations, and of deletions.
inline constexpr size_t kMostPodsInAPass = 250;

// What a node counts as.
enum Mark : std::uint8_t {
  kDesired,
  kScheduled,
  kMisscheduled,
  kReady,
  kAvailable,
  kUpdated,
  kDown,     // It uses up maxUnavailable.
  kSurging,  // It uses up maxSurge.
  kServing,  // It lets a pod on a closed node go.
  kMarkCount,
};
using Marks = std::bitset<kMarkCount>;

// When a step is taken.
enum Turn : std::uint8_t {
  // Tending, which comes before any update.
  kFill,
  kThin,
  // An update without surge: whatever the limit, and within it.
  kDropBroken,
  kDropCandidate,
  // One with surge, likewise.
  kSurgeFill,
  kSurgeThin,
  kSurgeCandidate,
  kLeave,
  kTurnCount,
};

enum class Cause : std::uint8_t {
  kNoPod,
  kOutdated,
  kReplaced,
  kSurplus,
  kSucceeded,
  kFailed,
  kNodeUnfit,  // Only a live read of the node can justify this one.
};

// Deletes the pod, or without one creates one.
struct Step {
  Turn turn = kFill;
  Cause cause = Cause::kNoPod;
  Symbol node;
  workloads::PodPtr pod;
};

// A node, and the set's pods there.
struct Site {
  Symbol node;
  Fit fit = Fit::kMissing;
  workloads::Pods pods;
  Duration back_off{};  // Until a failed pod may be deleted.
};

struct Finding {
  Marks marks;
  std::vector<Step> steps;
  std::optional<Duration> expires;  // Even if no object changes.
};

// `hash` is the current revision's.
Finding Examine(const api::DaemonSet& set, const Symbol& hash, Site site, Time now);

struct Plan {
  std::vector<Step> creations;
  std::vector<Step> deletions;

  bool empty() const { return creations.empty() && deletions.empty(); }
};

// The sum of the nodes' findings. Nothing here takes time by the number of nodes.
class Census {
 public:
  // In place of that node's last finding, which had the marks `former`.
  void Enter(const Symbol& node, Marks former, const Finding& finding);

  Plan PlanPods(const api::DaemonSet& set) const;
  api::DaemonSetStatus PlanStatus(const api::DaemonSet& set) const;

 private:
  std::array<std::int32_t, kMarkCount> totals_{};
  std::array<std::multimap<Symbol, Step>, kTurnCount> steps_;  // By node.
};

// A revision without the label is about to get its name for one.
Symbol HashOfRevision(const api::ControllerRevision& revision);

struct HistoryPlan {
  revisioned::RevisionPtr current;  // Null: make one.
  std::int64_t number = 0;          // That it should have.
  revisioned::Revisions unlabelled;
  revisioned::Revisions duplicates;

  bool writes() const {
    return !current || current->number != number || !unlabelled.empty() || !duplicates.empty();
  }
};

// Both take the revisions sorted.
HistoryPlan PlanHistory(const api::DaemonSet& set, const revisioned::Revisions& revisions);
revisioned::Revisions PlanTrimming(const api::DaemonSet& set,
                                   const revisioned::Revisions& revisions, const Symbol& current,
                                   const std::function<bool(const Symbol& hash)>& is_on_a_pod);

}  // namespace skiff::controller::daemonset
