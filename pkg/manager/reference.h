#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "pkg/settings/table.h"

// What kube-controller-manager's command line may hold, whether skiff acts on it or not.
namespace skiff::manager {

// Of its program, and of its Lease in kube-system.
inline constexpr std::string_view kReferenceName = "kube-controller-manager";

// All but --help and --version, the two that its help hides included, with their types and nothing
// else.
settings::Table ReferenceFlags();

struct ControllerName {
  std::string_view name;
  std::string_view alias;
};
std::span<const ControllerName> ReferenceControllers();

// Whether its `*` leaves that controller out.
bool IsOffByDefault(std::string_view controller);

// Whether that controller has a ServiceAccount, or always acts as the manager.
bool HasOwnAccount(std::string_view controller);

// The settings of `table` of which that controller needs at least one.
settings::Table NeededSettings(std::string_view controller, const settings::Table& table);

// Whether that controller has the flags without which it does not run. `is_on` says whether one is
// true, or not empty.
bool HasNeededFlags(std::string_view controller,
                    const std::function<bool(std::string_view flag)>& is_on);

// What else on a command line decides whether the reference runs a controller.
struct ReferenceSetup {
  std::set<std::string_view> flags;  // Those that are true, or not empty.
  std::map<std::string, bool, std::less<>> gates;
};
// Whether it would run `controller`, if its --controllers turned that on.
bool WouldRun(const ReferenceSetup& setup, std::string_view controller);

}  // namespace skiff::manager
