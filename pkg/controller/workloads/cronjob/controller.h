#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::cronjob {

Definition Define();

}  // namespace skiff::controller::cronjob
