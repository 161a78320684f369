#pragma once

#include <vector>

#include "pkg/api/service.h"
#include "pkg/explain/answer.h"
#include "pkg/explain/judge.h"

namespace skiff::explain {

struct Traffic {
  Advice advice;
  Health health = Health::kStuck;
  std::string_view problem;
};

// Whether `subject`, a Service, has endpoints. Adds its pods to `tree`.
Traffic ExplainService(const Snapshot& snapshot, const Item& subject, Judge& judge,
                       std::vector<Row>& tree);

}  // namespace skiff::explain
