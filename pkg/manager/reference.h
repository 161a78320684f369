#pragma once

#include <span>
#include <string_view>

#include "pkg/settings/table.h"

// What kube-controller-manager's command line may hold, whether skiff acts on it or not.
namespace skiff::manager {

// All but --help and --version, the two that its help hides included, with their types and nothing
// else.
settings::Table ReferenceFlags();

struct ControllerName {
  std::string_view name;
  std::string_view alias;
};
std::span<const ControllerName> ReferenceControllers();

}  // namespace skiff::manager
