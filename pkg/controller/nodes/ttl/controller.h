#pragma once

#include <cstddef>

#include "pkg/controller/controller.h"

namespace skiff::controller::ttl {

// The seconds for that many nodes, where they were `current` before. A new leader starts from 0.
int PlanSeconds(int current, size_t nodes);

// Tells kubelets, in an annotation of their Node, how long they may cache Secrets and ConfigMaps.
Definition Define();

}  // namespace skiff::controller::ttl
