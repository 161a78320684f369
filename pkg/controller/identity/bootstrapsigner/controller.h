#pragma once

#include <vector>

#include "pkg/api/certificates/bootstrap.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::bootstrapsigner {

bool MaySign(const api::BootstrapToken& token, Time now);

// The data of cluster-info with a signature by each of `signers`, and no other. Data without a
// kubeconfig stays as it is.
Result<api::StringMap> PlanData(const api::StringMap& data,
                                const std::vector<api::Ptr<api::BootstrapToken>>& signers);

// Keeps cluster-info signed by each bootstrap token, so that a node that has one can trust it.
Definition Define();

}  // namespace skiff::controller::bootstrapsigner
