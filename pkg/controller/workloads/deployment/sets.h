#pragma once

// A Deployment's ReplicaSets, and the annotations in which they keep the state of its rollouts.

#include <optional>
#include <string_view>
#include <vector>

#include "pkg/api/deployment.h"
#include "pkg/api/replica_set.h"

namespace skiff::controller::deployment {

inline constexpr std::string_view kRevision = "deployment.kubernetes.io/revision";
inline constexpr std::string_view kRevisionHistory = "deployment.kubernetes.io/revision-history";
inline constexpr std::string_view kDesiredReplicas = "deployment.kubernetes.io/desired-replicas";
inline constexpr std::string_view kMaxReplicas = "deployment.kubernetes.io/max-replicas";
inline constexpr std::string_view kRollbackTo = "deprecated.deployment.rollback.to";

using SetPtr = api::Ptr<api::ReplicaSet>;

// By creation time, and then by name.
bool IsOlder(const SetPtr& a, const SetPtr& b);

struct Sets {
  std::vector<SetPtr> all;  // Oldest first.
  Symbol new_uid;           // Of the one that has the Deployment's template, if there is one.

  SetPtr Find(const Symbol& uid) const;
  SetPtr New() const { return Find(new_uid); }
  std::vector<SetPtr> Old() const;
  // Adds it, or replaces an earlier version.
  void Put(SetPtr set);
};

// 0 if it is absent, and nothing if it is malformed.
std::optional<std::int64_t> RevisionOf(const api::ReplicaSet& set);
// One more than the highest of the old sets.
std::int64_t NextRevision(const Sets& sets);

// The new set, in the usual case that the cache can prove it. Null proves nothing.
SetPtr FindNewByFingerprint(const api::Deployment& deployment,
                            const std::vector<SetPtr>& oldest_first);

// Whether a Deployment hands that annotation on to its new set.
bool IsHandedOn(std::string_view annotation);

// The annotations that the new set lacks, or has with another value.
api::StringMap PlanRefresh(const api::Deployment& deployment, const Sets& sets);

}  // namespace skiff::controller::deployment
