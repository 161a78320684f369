#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::deployment {

Definition Define();

}  // namespace skiff::controller::deployment
