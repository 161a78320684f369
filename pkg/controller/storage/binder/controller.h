#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::binder {

Definition Define();

}  // namespace skiff::controller::binder
