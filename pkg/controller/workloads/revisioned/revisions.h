#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "pkg/api/apps/controller_revision.h"

namespace skiff::controller::revisioned {

using RevisionPtr = api::Ptr<api::ControllerRevision>;
using Revisions = std::vector<RevisionPtr>;

// The newest comes last.
inline Revisions Sorted(Revisions revisions) {
  std::ranges::sort(revisions, [](const RevisionPtr& a, const RevisionPtr& b) {
    return std::tie(a->number, a->creation_time, a->meta.name) <
           std::tie(b->number, b->creation_time, b->meta.name);
  });
  return revisions;
}

inline std::int64_t NextNumber(const Revisions& sorted) {
  return sorted.empty() ? 1 : std::min(sorted.back()->number, INT64_MAX - 1) + 1;
}

}  // namespace skiff::controller::revisioned
