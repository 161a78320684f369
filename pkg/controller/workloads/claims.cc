#include "pkg/controller/workloads/claims.h"

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::workloads {

Claim PlanClaim(const api::Workload& owner, const api::ObjectMeta& object,
                const api::StringMap& labels) {
  const api::OwnerReference* controller = ControllerOf(object);
  if (controller != nullptr && controller->uid != owner.meta.uid) return Claim::kIgnore;
  const bool matches = owner.selector.Matches(labels);
  if (controller != nullptr && matches) return Claim::kKeep;
  if (owner.meta.terminating()) return Claim::kIgnore;
  if (controller != nullptr) return Claim::kRelease;
  return matches && !object.terminating() ? Claim::kAdopt : Claim::kIgnore;
}

client::Patch ClaimPatch(Claim claim, const api::Resource& resource, const api::ObjectMeta& owner,
                         const api::ObjectMeta& object, std::string_view finalizer) {
  const bool adopts = claim == Claim::kAdopt;
  const Json reference = adopts ? api::ToJson(ControllerReference(resource, owner))
                                : Json::Object({{"$patch", "delete"}, {"uid", owner.uid}});
  Json metadata = Json::Object({{"uid", object.uid},
                                {"resourceVersion", object.resource_version},
                                {"ownerReferences", Json::Array({reference})}});
  if (!finalizer.empty()) {
    metadata.Set(adopts ? "finalizers" : "$deleteFromPrimitiveList/finalizers",
                 Json::Array({finalizer}));
  }
  return {.type = client::PatchType::kStrategic,
          .body = Json::Object({{"metadata", metadata}}),
          .reason = StrCat(resource.kind, ' ', owner.name, adopts ? " adopts it" : " releases it")};
}

}  // namespace skiff::controller::workloads
