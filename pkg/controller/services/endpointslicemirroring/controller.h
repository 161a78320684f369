#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::endpointslicemirroring {

// Copies hand-written Endpoints into EndpointSlices.
Definition Define();

}  // namespace skiff::controller::endpointslicemirroring
