#pragma once

#include <optional>

#include "pkg/explain/answer.h"
#include "pkg/explain/judge.h"

namespace skiff::explain {

// All that is stuck within `selection`, and of `type` if one is given. `deletions` has the
// terminating ones among those objects as its subjects.
Listing ListStuck(const Snapshot& deletions, Judge& judge, const std::optional<api::Resource>& type,
                  const client::Selection& selection);

}  // namespace skiff::explain
