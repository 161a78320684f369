#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::job {

Definition Define();

}  // namespace skiff::controller::job
