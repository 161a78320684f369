#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::csrapproving {

// Approves a kubelet's request for a client certificate, if its sender has the right to one.
Definition Define();

}  // namespace skiff::controller::csrapproving
