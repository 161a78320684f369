#pragma once

// The finalizers that keep volumes, claims and attributes classes while they are in use.

#include <cstdint>
#include <string_view>

#include "pkg/controller/controller.h"
#include "pkg/controller/storage/claims.h"

namespace skiff::controller::protection {

enum class Step : std::uint8_t { kNone, kProtect, kLetGoUnlessInUse };

Step PlanStep(const api::ObjectMeta& meta, std::string_view finalizer);
// A phase that we do not know counts as Bound.
bool IsInUse(const storage::Volume& volume);
// Whether the pod keeps that claim from being deleted.
bool Uses(const api::Pod& pod, const storage::Claim& claim);

Definition DefineForVolumes();
Definition DefineForClaims();
Definition DefineForAttributesClasses();

}  // namespace skiff::controller::protection
