#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::attachdetach {

Definition Define();

}  // namespace skiff::controller::attachdetach
