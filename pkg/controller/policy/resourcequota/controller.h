#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::resourcequota {

Definition Define();

}  // namespace skiff::controller::resourcequota
