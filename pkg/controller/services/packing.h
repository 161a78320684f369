#pragma once

#include <vector>

#include "pkg/api/endpoints.h"

namespace skiff::controller::services {

using Subsets = std::vector<api::EndpointSubset>;

// The order of a packed list, and the identity of an address: its IP as text, then its UID.
bool AddressBefore(const api::EndpointAddress& a, const api::EndpointAddress& b);

// Regroups by port: ports that the same addresses offer, equally ready, share one subset.
//
// Where a port has an address as both ready and not ready, it is not ready. An address's first
// occurrence supplies its other fields. A subset without ports counts as having an invisible one.
Subsets Pack(const Subsets& subsets);

}  // namespace skiff::controller::services
