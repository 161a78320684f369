#pragma once

#include "pkg/explain/answer.h"
#include "pkg/explain/family.h"
#include "pkg/explain/judge.h"

namespace skiff::explain {

// Linear in the size of the snapshot.
// Each command in the answer ends in `cluster_flags`.
Answer Explain(const Family& family, const Item& subject, Judge& judge,
               std::string_view cluster_flags = "");

// Those of the snapshot and of the judge's reads, each once.
std::vector<Gap> AllGaps(const Snapshot& snapshot, const Cluster& cluster);

}  // namespace skiff::explain
