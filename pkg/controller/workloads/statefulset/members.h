#pragma once

// The names and the manifests of a StatefulSet's pods and claims.

#include <optional>

#include "pkg/api/apps/stateful_set.h"
#include "pkg/api/pod.h"
#include "pkg/controller/workloads/claims.h"

namespace skiff::controller::statefulset {

using Ordinal = std::int64_t;

// STEM-N, where N has no leading zeros. A pod's stem is its set's name.
struct NumberedName {
  std::string_view stem;
  Ordinal ordinal = 0;  // Saturates.
};
std::optional<NumberedName> ParseName(std::string_view name);

// One past the highest wanted ordinal.
Ordinal EndOfWanted(const api::StatefulSet& set);
inline bool IsWanted(const api::StatefulSet& set, Ordinal ordinal) {
  return ordinal >= set.first_ordinal && ordinal < EndOfWanted(set);
}

api::ObjectKey PodKey(const api::StatefulSet& set, Ordinal ordinal);
// TEMPLATE-SET, once for each name of a claim template.
std::vector<Symbol> ClaimStems(const api::StatefulSet& set);
std::vector<api::ObjectKey> ClaimKeys(const api::StatefulSet& set, Ordinal ordinal);

// As PlanClaim, but only a pod named SET-N can be a member.
workloads::Claim PlanMembership(const api::StatefulSet& set, const api::Pod& pod);

bool HasItsNameLabel(const api::Pod& pod);
Json IdentityLabels(const api::StatefulSet& set, Ordinal ordinal);
bool MountsItsClaims(const api::StatefulSet& set, const api::Pod& pod);

// From the template of that revision.
Result<JsonValue> MakePod(const api::StatefulSet& set, Ordinal ordinal,
                          const JsonValue& pod_template, const Symbol& revision);
// `key` is among ClaimKeys, and `json` is the whole set.
JsonValue MakeClaim(const api::StatefulSet& set, const JsonValue& json, const api::ObjectKey& key);

}  // namespace skiff::controller::statefulset
