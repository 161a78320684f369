#pragma once

// What a pod needs of its ResourceClaims, and what a claim no longer needs. All of it is pure.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "pkg/api/codec.h"
#include "pkg/api/devices/resource_claim.h"
#include "pkg/api/pod.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::resourceclaim {

using Claim = api::ResourceClaim;

inline constexpr std::string_view kProtection = "resource.kubernetes.io/delete-protection";

// It will not run, or not again.
inline bool IsDone(const api::Pod& pod) {
  return pod.finished() || (pod.meta.terminating() && pod.node_name.empty());
}

// Empty where the entry has none yet, or needs none.
inline const Symbol& ClaimNameOf(const api::PodResourceClaim& entry) {
  return entry.template_name.empty() ? entry.claim_name : entry.recorded_claim_name;
}

// Whether the entry lacks a record of a claim of its own. `recorded` is null where none exists.
inline bool NeedsClaim(const api::Pod& pod, const api::PodResourceClaim& entry,
                       const Claim* recorded) {
  if (entry.template_name.empty()) return false;
  if (entry.recorded && entry.recorded_claim_name.empty()) return false;
  return recorded == nullptr || !IsControlledBy(recorded->meta, pod.meta);
}

// The server adds five characters, and a longer prefix would lose the entry's name.
inline std::string NamePrefix(std::string_view pod, std::string_view entry) {
  constexpr size_t kLongest = 57;
  const size_t length = pod.size() + entry.size() + 2;
  if (length <= kLongest) return StrCat(pod, '-', entry, '-');
  return StrCat(pod.substr(0, pod.size() * kLongest / length), '-',
                entry.substr(0, entry.size() * kLongest / length));
}

// For a pod that has bypassed the scheduler.
inline bool NeedsReservation(const api::Pod& pod, const api::PodResourceClaim& entry,
                             const Claim& claim) {
  constexpr size_t kMostReservations = 256;
  return !pod.node_name.empty() && claim.allocated && !claim.meta.terminating() &&
         claim.reservations.size() < kMostReservations &&
         !std::ranges::contains(claim.reservations, pod.meta.uid, &api::Reservation::uid) &&
         (entry.template_name.empty() || IsControlledBy(claim.meta, pod.meta));
}

// The pod that a claim was made for. Null for any other claim.
inline const api::OwnerReference* PodOf(const Claim& claim) {
  const api::OwnerReference* owner = ControllerOf(claim.meta);
  return owner != nullptr && owner->api_version == "v1" && owner->kind == "Pod" ? owner : nullptr;
}

// Its parts apply in this order.
struct Release {
  bool write_status = false;
  bool deallocate = false;  // In the same write.
  bool unprotect = false;

  bool operator==(const Release&) const = default;
};

// `remaining` is how many of its reservations are not over.
inline Release PlanRelease(const Claim& claim, size_t remaining) {
  const bool any_over = remaining < claim.reservations.size();
  // The scheduler may have allocated it for a pod that it has yet to reserve it for.
  const bool unused = remaining == 0 && (any_over || claim.meta.terminating());
  const bool unprotect = unused && claim.meta.HasFinalizer(kProtection);
  const bool deallocate = unprotect && claim.allocated;
  return {.write_status = any_over || deallocate, .deallocate = deallocate, .unprotect = unprotect};
}

// The scheduler may be reserving the claim at this moment.
inline Json Preconditions(const Claim& claim) {
  return Json::Object({{"uid", claim.meta.uid}, {"resourceVersion", claim.meta.resource_version}});
}

// A merge patch of /status.
inline Json ReservationsPatch(const Claim& claim, const std::vector<api::Reservation>& reservations,
                              bool deallocate) {
  Json list = Json::Array();
  for (const api::Reservation& reservation : reservations) list.Append(api::ToJson(reservation));
  Json status = Json::Object({{"reservedFor", reservations.empty() ? Json(nullptr) : list}});
  if (deallocate) status.Set("allocation", nullptr);
  return Json::Object({{"metadata", Preconditions(claim)}, {"status", status}});
}

}  // namespace skiff::controller::resourceclaim
