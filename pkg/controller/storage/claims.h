#pragma once

// How pods, claims and volumes find each other.

#include <vector>

#include "pkg/api/pod.h"
#include "pkg/api/storage/claim.h"
#include "pkg/api/storage/volume.h"
#include "pkg/cache/lister.h"

namespace skiff::controller::storage {

using Claim = api::PersistentVolumeClaim;
using Volume = api::PersistentVolume;
namespace annotation = api::storage_annotation;  // NOLINT(misc-unused-alias-decls)

inline cache::IndexKey ByKey(const api::ObjectKey& key) {
  return {.first = key.ns, .second = key.name};
}

template <class T>
std::vector<api::ObjectKey> KeysOf(const std::vector<api::Ptr<T>>& objects) {
  std::vector<api::ObjectKey> keys;
  keys.reserve(objects.size());
  for (const api::Ptr<T>& object : objects) keys.push_back(object->meta.key());
  return keys;
}

// Those of its ephemeral volumes too.
inline std::vector<api::ObjectKey> ClaimsOf(const api::Pod& pod) {
  std::vector<api::ObjectKey> claims;
  for (const api::PodVolume& volume : pod.volumes) {
    if (volume.is_claim()) claims.push_back({.ns = pod.meta.ns, .name = volume.source});
  }
  return claims;
}

// By `ByKey(claim)`.
inline cache::Index<api::Pod> IndexPodsByClaim(const cache::Lister<api::Pod>& pods) {
  return pods.AddIndex("claim", [](const api::Pod& pod) {
    std::vector<cache::IndexKey> keys;
    for (const api::ObjectKey& claim : ClaimsOf(pod)) keys.push_back(ByKey(claim));
    return keys;
  });
}

// By `{volume_name}`.
inline cache::Index<Claim> IndexClaimsByVolume(const cache::Lister<Claim>& claims) {
  return claims.AddIndex("volume", [](const Claim& claim) -> std::vector<cache::IndexKey> {
    if (claim.volume_name.empty()) return {};
    return {{.first = claim.volume_name}};
  });
}

// Whether the volume's claimRef has this very claim's UID.
inline bool IsHeldBy(const Volume& volume, const Claim& claim) {
  return volume.claim && volume.claim->uid == claim.meta.uid;
}

}  // namespace skiff::controller::storage
