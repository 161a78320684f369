#pragma once

#include <vector>

#include "pkg/api/accounts/cluster_role.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::roleaggregation {

// The rules that `role` should have, in order. An error where we do not know a selector's operator.
Result<std::vector<api::PolicyRule>> Aggregate(const api::ClusterRole& role,
                                               const std::vector<api::Ptr<api::ClusterRole>>& all);

// Gives each ClusterRole with an aggregationRule the rules of the roles that it selects.
Definition Define();

}  // namespace skiff::controller::roleaggregation
