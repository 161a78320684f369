#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::autoscaler {

Definition Define();

}  // namespace skiff::controller::autoscaler
