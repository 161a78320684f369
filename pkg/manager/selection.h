#pragma once

#include <string>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/controller/controller.h"

namespace skiff::manager {

struct Selection {
  std::vector<controller::Definition> enabled;  // In the registry's order.
  // Controllers of kube-controller-manager that were asked for by name, and that skiff lacks.
  std::vector<std::string> lacking;
};

// Reads the list of --controllers. A controller's first mention decides; `*` turns on the rest.
Result<Selection> SelectControllers(const std::vector<controller::Definition>& registry,
                                    const settings::List& mentions);

}  // namespace skiff::manager
