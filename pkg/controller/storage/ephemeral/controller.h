#pragma once

// Makes the claims of pods' ephemeral volumes.

#include "pkg/api/pod.h"
#include "pkg/base/json_value.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::ephemeral {

// The claim for that volume, from the template in `pod_json`. Null where it has none.
JsonValue PlanClaim(const api::ObjectMeta& pod, const JsonValue& pod_json,
                    const api::PodVolume& volume);

Definition Define();

}  // namespace skiff::controller::ephemeral
