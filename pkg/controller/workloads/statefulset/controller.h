#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::statefulset {

Definition Define();

}  // namespace skiff::controller::statefulset
