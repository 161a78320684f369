#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::daemonset {

Definition Define();

}  // namespace skiff::controller::daemonset
