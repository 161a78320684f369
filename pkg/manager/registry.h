#pragma once

#include <vector>

#include "pkg/controller/controller.h"

namespace skiff::manager {

// Every controller that skiff has.
std::vector<controller::Definition> Registry();

}  // namespace skiff::manager
