#include "pkg/api/meta.h"

#include <algorithm>
#include <ostream>

#include "pkg/base/strings.h"

namespace skiff::api {

std::string ObjectKey::ToString() const { return ns.empty() ? name.str() : StrCat(ns, '/', name); }

std::ostream& operator<<(std::ostream& out, const ObjectKey& key) { return out << key.ToString(); }

bool ObjectMeta::HasFinalizer(std::string_view finalizer) const {
  return std::ranges::contains(finalizers, finalizer, &Symbol::view);
}

bool ObjectMeta::operator==(const ObjectMeta& other) const {
  return ns == other.ns && name == other.name && uid == other.uid && owners == other.owners &&
         finalizers == other.finalizers && deletion_time == other.deletion_time;
}

ObjectReference ReferenceTo(const Resource& resource, const ObjectMeta& meta) {
  return {.api_version = resource.ApiVersion(),
          .kind = resource.kind,
          .ns = meta.ns,
          .name = meta.name,
          .uid = meta.uid,
          .resource_version = meta.resource_version};
}

bool IsLaterVersion(std::string_view a, std::string_view b) {
  return a.size() == b.size() ? a > b : a.size() > b.size();
}

ConditionStatus ParseConditionStatus(std::string_view text) {
  if (text == "True") return ConditionStatus::kTrue;
  if (text == "False") return ConditionStatus::kFalse;
  return text == "Unknown" ? ConditionStatus::kUnknown : ConditionStatus::kUnrecognized;
}

}  // namespace skiff::api
