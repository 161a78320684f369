#pragma once

// Who controls an object, and the indexes that find an owner's objects without a scan.

#include <algorithm>
#include <string_view>
#include <vector>

#include "pkg/api/meta.h"
#include "pkg/cache/lister.h"

namespace skiff::controller {

// The owner reference with `controller: true`. Null for an orphan.
inline const api::OwnerReference* ControllerOf(const api::ObjectMeta& meta) {
  const auto* found = std::ranges::find_if(
      meta.owners, [](const api::OwnerReference& owner) { return owner.controller == true; });
  return found == meta.owners.end() ? nullptr : found;
}

inline bool IsControlledBy(const api::ObjectMeta& meta, const api::ObjectMeta& owner) {
  const api::OwnerReference* controller = ControllerOf(meta);
  return controller != nullptr && controller->uid == owner.uid;
}

inline api::OwnerReference ControllerReference(const api::Resource& resource,
                                               const api::ObjectMeta& owner) {
  return {.api_version = resource.ApiVersion(),
          .kind = resource.kind,
          .name = owner.name,
          .uid = owner.uid,
          .controller = true,
          .block_owner_deletion = true};
}

// The object's controller, if it is a cached Owner of that very UID.
template <class Owner>
api::Ptr<Owner> FindController(const cache::Lister<Owner>& owners, const api::ObjectMeta& meta) {
  const api::OwnerReference* controller = ControllerOf(meta);
  if (controller == nullptr || controller->kind != Owner::kResource.kind) return nullptr;
  api::Ptr<Owner> owner = owners.Find(
      {.ns = Owner::kResource.namespaced ? meta.ns : Symbol(), .name = controller->name});
  return owner && owner->meta.uid == controller->uid ? owner : nullptr;
}

// One index holds each object under its controller, or else among the orphans of its namespace.
inline constexpr std::string_view kControllerIndex = "controller";

// REQUIRES: the owner is in the namespace of its objects.
inline cache::IndexKey ControlledBy(const api::ObjectMeta& owner) {
  return {.first = owner.ns, .second = owner.name, .third = owner.uid};
}

inline cache::IndexKey OrphansIn(const Symbol& ns) { return {.first = ns}; }

inline cache::IndexKey ControllerKey(const api::Object& object) {
  const api::OwnerReference* controller = ControllerOf(object.meta);
  if (controller == nullptr) return OrphansIn(object.meta.ns);
  return {.first = object.meta.ns, .second = controller->name, .third = controller->uid};
}

template <class T>
cache::Index<T> IndexByController(const cache::Lister<T>& lister) {
  return lister.AddIndex(kControllerIndex, [](const T& object) {
    return std::vector<cache::IndexKey>{ControllerKey(object)};
  });
}

// By `{namespace}`.
template <class T>
cache::Index<T> IndexByNamespace(const cache::Lister<T>& lister) {
  return lister.AddIndex("namespace", [](const T& object) {
    return std::vector<cache::IndexKey>{{.first = object.meta.ns}};
  });
}

}  // namespace skiff::controller
