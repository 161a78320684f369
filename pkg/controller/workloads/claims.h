#pragma once

#include <cstdint>

#include "pkg/api/workload.h"
#include "pkg/client/client.h"

namespace skiff::controller::workloads {

enum class Claim : std::uint8_t { kIgnore, kKeep, kAdopt, kRelease };

// What an owner does about an object with that metadata and those labels.
Claim PlanClaim(const api::Workload& owner, const api::ObjectMeta& object,
                const api::StringMap& labels);

// Leaves other owners in place, and fails on any other version of the object, since the decision
// rests on its labels. REQUIRES: `claim` is kAdopt or kRelease.
client::Patch ClaimPatch(Claim claim, const api::Resource& resource, const api::ObjectMeta& owner,
                         const api::ObjectMeta& object, std::string_view finalizer = {});

}  // namespace skiff::controller::workloads
