#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::endpoints {

// Keeps a v1 Endpoints object for each Service that has a selector.
Definition Define();

}  // namespace skiff::controller::endpoints
