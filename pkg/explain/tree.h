#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pkg/explain/answer.h"
#include "pkg/explain/causes.h"

namespace skiff::explain {

// A cause of a stuck deletion.
struct Culprit {
  Cause cause;
  size_t row = 0;
  size_t level = 0;  // 0 for the subject.
};

struct Tree {
  std::vector<Row> rows;
  std::optional<Culprit> culprit;  // The most urgent; of equals, the deepest.
  size_t dependents = 0;           // However indirect.
};

using OnCause = std::function<void(const Cause&, const std::vector<Row>& rows)>;

// The subject with its owners, dependents and contents. `on_cause` sees each cause, when its row is
// the last.
Tree GrowTree(const Family& family, const Item& subject, Judge& judge,
              const OnCause& on_cause = {});

// Shows a chain below the row `parent`: in the rows that its objects have there, or else in new
// ones. `from` steps are left out. The last becomes a cause.
void Graft(std::vector<Row>& rows, size_t parent, const Finding& finding, size_t from);

}  // namespace skiff::explain
