#pragma once

// The decisions for a StatefulSet.

#include <map>
#include <span>
#include <vector>

#include "pkg/controller/workloads/pod_states.h"
#include "pkg/controller/workloads/revisioned/revisions.h"
#include "pkg/controller/workloads/statefulset/members.h"

namespace skiff::controller::statefulset {

// Of a PersistentVolumeClaim only the metadata matters.
using ClaimPtr = api::Ptr<api::Object>;
using Claims = std::vector<ClaimPtr>;

// Revisions

struct HistoryPlan {
  revisioned::RevisionPtr update;   // Null: make one.
  std::int64_t number = 0;          // That it should have.
  revisioned::RevisionPtr current;  // Null: the update revision.
  bool needs_proof = false;         // It must not rest on a cache.
};

// Both take the revisions sorted.
HistoryPlan PlanHistory(const api::StatefulSet& set, const revisioned::Revisions& revisions);
revisioned::Revisions PlanTrimming(const api::StatefulSet& set, revisioned::Revisions revisions,
                                   std::span<const Symbol> in_use, const workloads::Pods& members);

// Whether a new pod is made from the current revision, and not from the update revision.
bool StaysBehind(const api::StatefulSet& set, Ordinal ordinal);

// The owners of claims. The garbage collector deletes a claim with its owner.

enum class Alignment : std::uint8_t {
  kFree,  // Only removes the owners that the policy forbids.
  kFull,  // Also adds the one that it asks for. REQUIRES: a pod.
};

struct Ownership {
  std::vector<api::OwnerReference> owners;
  bool changes = false;
  bool conflicts = false;  // Another controller keeps the policy from applying.
};

// `pod` is the member with that ordinal, or null.
Ownership PlanOwners(const api::StatefulSet& set, Ordinal ordinal, const api::Pod* pod,
                     const api::ObjectMeta& claim, Alignment alignment);

// Whether one of a missing pod's claims is about to be collected with its predecessor.
bool AwaitsCollection(const api::StatefulSet& set, Ordinal ordinal, const Claims& claims);

// Pods

struct View {
  const api::StatefulSet& set;
  std::map<Ordinal, workloads::PodPtr> members;
  std::map<Ordinal, Claims> claims;
  Symbol current_revision;
  Symbol update_revision;
  Time now;

  void SetMembers(const workloads::Pods& pods);
};

// The steps of a pass, in order.
enum class Stage : std::uint8_t { kFreeClaims, kWanted, kSurplusClaims, kScaleDown, kUpdate };

struct Task {
  enum class Kind : std::uint8_t { kFreeClaims, kCreate, kDelete, kTend };

  Kind kind = Kind::kTend;
  Ordinal ordinal = 0;
  workloads::PodPtr pod;
  Claims claims;
  // To tend a pod is to align its claims, and these.
  bool ensures_claims = false;
  bool repairs = false;
  bool tells_of_conflicts = false;
};

struct Work {
  // One after the other, and none after an error.
  std::vector<std::vector<Task>> batches;
  bool stops = false;  // No later stage follows.
  bool more = false;   // It takes another pass.

  bool creates() const;
};

Work PlanStage(Stage stage, const View& view);

api::StatefulSetStatus PlanStatus(const View& view, std::int32_t collisions);

}  // namespace skiff::controller::statefulset
