#pragma once

#include <string_view>

#include "pkg/client/client.h"
#include "pkg/explain/snapshot.h"

namespace skiff::explain {

// Reads an object and what bears on it, live. Fails only where discovery fails or the object itself
// cannot be read: whatever else fails becomes a gap. `key.ns` is ignored for a cluster-scoped type.
Result<Snapshot> Gather(client::Client& client, const Clock& clock, std::string_view type,
                        api::ObjectKey key);

}  // namespace skiff::explain
