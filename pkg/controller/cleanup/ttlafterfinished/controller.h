#pragma once

#include "pkg/api/batch/job.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::ttlafterfinished {

// When the Job is to be deleted. Nothing for never, as it stands.
Result<std::optional<Time>> PlanExpiry(const api::Job& job);

Definition Define();

}  // namespace skiff::controller::ttlafterfinished
