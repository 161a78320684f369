#pragma once

#include <vector>

#include "pkg/api/service.h"
#include "pkg/explain/answer.h"

namespace skiff::explain {

// Whether the subject, which is `service`, has endpoints. Adds its pods to `tree`.
Advice ExplainService(const Snapshot& snapshot, const api::Service& service,
                      std::vector<Row>& tree);

}  // namespace skiff::explain
