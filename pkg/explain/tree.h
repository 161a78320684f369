#pragma once

#include <optional>
#include <vector>

#include "pkg/explain/answer.h"
#include "pkg/explain/causes.h"

namespace skiff::explain {

// The most urgent cause of a stuck deletion; of equals, the deepest.
struct Culprit {
  Cause cause;
  size_t row = 0;
  size_t level = 0;  // 0 for the subject.
};

struct Tree {
  std::vector<Row> rows;
  std::optional<Culprit> culprit;
  size_t dependents = 0;  // However indirect.
};

// The subject with its owners, dependents and contents.
Tree GrowTree(const Family& family);

}  // namespace skiff::explain
