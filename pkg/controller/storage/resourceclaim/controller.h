#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::resourceclaim {

Definition Define();

}  // namespace skiff::controller::resourceclaim
