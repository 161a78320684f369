#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::nodelifecycle {

// Notices nodes that fall silent, and keeps taints and pod readiness in step with nodes' health.
Definition Define();

}  // namespace skiff::controller::nodelifecycle
