#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::serviceaccount {

// Gives each active namespace the ServiceAccount `default`.
Definition Define();

}  // namespace skiff::controller::serviceaccount
