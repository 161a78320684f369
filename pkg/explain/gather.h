#pragma once

#include <optional>

#include "pkg/client/client.h"
#include "pkg/explain/snapshot.h"

namespace skiff::explain {

// Reads objects and what bears on their deletion, live. Each call fails only where those objects
// themselves cannot be read: whatever else fails becomes a gap.
struct Gather {
  client::Client& client;
  const Clock& clock;
  const client::Discovery& discovery;

  // The namespace is ignored for a cluster-scoped type, here and below.
  Result<Snapshot> Named(const api::Resource& resource, api::ObjectKey key) const;
  Result<Snapshot> Selected(const api::Resource& resource, client::Selection selection) const;
  // Its subjects are all terminating objects there, or only those of `type`. Of the others it keeps
  // only what a deletion may wait for.
  Result<Snapshot> Deletions(const std::optional<api::Resource>& type,
                             const client::Selection& selection) const;
};

}  // namespace skiff::explain
