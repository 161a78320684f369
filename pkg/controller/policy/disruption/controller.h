#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::disruption {

Definition Define();

}  // namespace skiff::controller::disruption
