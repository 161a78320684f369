#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::endpointslice {

// Keeps the EndpointSlices of each Service that has a selector.
Definition Define();

}  // namespace skiff::controller::endpointslice
