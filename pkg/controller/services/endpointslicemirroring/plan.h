#pragma once

#include <map>

#include "pkg/api/endpoints.h"
#include "pkg/api/service.h"
#include "pkg/controller/services/slices.h"

namespace skiff::controller::endpointslicemirroring {

// Either may be null.
bool ShouldMirror(const api::Service* service, const api::Endpoints* endpoints);

struct Plan {
  std::map<Symbol, services::SliceWrites> families;
  services::EntryChanges changes;
  services::SliceTotals totals;
  size_t skipped = 0;  // Addresses over the limit, and the invalid ones.
  size_t invalid = 0;
};

Plan PlanMirror(const api::Endpoints& endpoints, const services::Slices& stored,
                size_t max_per_subset);
// For Endpoints that are not mirrored.
Plan PlanRemoval(const services::Slices& stored);

}  // namespace skiff::controller::endpointslicemirroring
