#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::ipam {

// Gives each node a range of addresses for its pods.
Definition Define();

}  // namespace skiff::controller::ipam
