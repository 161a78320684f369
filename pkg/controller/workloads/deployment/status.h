#pragma once

#include <optional>
#include <string_view>

#include "pkg/controller/workloads/deployment/sets.h"

namespace skiff::controller::deployment {

// What the pass did, as far as the sets do not show it.
struct Deeds {
  bool created_new_set = false;
  bool judges_progress = false;
};

api::DeploymentStatus PlanStatus(const api::Deployment& deployment, const Sets& sets, Deeds deeds,
                                 Time now);

// Both keep the stored counts and generation, which say nothing of the template that has no set.
api::DeploymentStatus StatusAfterCollision(const api::Deployment& deployment, Time now);
api::DeploymentStatus StatusAfterCreateError(const api::Deployment& deployment,
                                             std::string_view message, Time now);

// Until just after the progress deadline, if one is running.
std::optional<Duration> UntilDeadline(const api::Deployment& deployment,
                                      const api::DeploymentStatus& status, Time now);

}  // namespace skiff::controller::deployment
