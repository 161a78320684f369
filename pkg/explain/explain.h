#pragma once

#include "pkg/explain/answer.h"

namespace skiff::explain {

// Pure, and linear in the size of the snapshot.
Answer Explain(const Snapshot& snapshot);

}  // namespace skiff::explain
