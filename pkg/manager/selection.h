#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/controller/controller.h"

namespace skiff::manager {

enum class Mode : std::uint8_t { kBesideReference, kStandalone };

// Whether `*` turns the controller on. Beside the reference those are the eight of v0.1.0 for ever:
// an upgrade must start none that the reference still runs.
bool IsInStar(std::string_view name, Mode mode);

struct ControllerSelection {
  std::vector<controller::Definition> enabled;  // In the registry's order.
  // Controllers of kube-controller-manager that were asked for, and that skiff lacks.
  std::vector<std::string> lacking;
};

// Reads the list of --controllers. A controller's first mention decides, and `*` the rest.
Result<ControllerSelection> SelectControllers(const std::vector<controller::Definition>& registry,
                                              const settings::List& mentions, Mode mode);

}  // namespace skiff::manager
