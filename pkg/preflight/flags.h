#pragma once

#include <span>
#include <string>
#include <vector>

#include "pkg/manager/options.h"
#include "pkg/preflight/reader.h"
#include "pkg/preflight/report.h"

// From kube-controller-manager's flags to the options of a dry run.
namespace skiff::preflight {

// The flags of the container that runs that program.
std::vector<std::string> FlagsOfPod(const JsonValue& pod);

struct PodSettings {
  std::vector<std::string> flags;
  std::string time_zone;
};
// Those of its pod in kube-system, or else empty ones. Notes in `report` which it is.
PodSettings FindSettings(const Reader& reader, Report& report);

// Whether they only tune the check, and so are no account of how the manager runs.
bool OnlyTuneTheCheck(std::span<const std::string> flags);

// Fails where skiff would refuse the flags. It opens no key file.
Result<manager::Options> OptionsOfDryRun(std::span<const std::string> flags);

// Takes out each controller whose own check fails, and notes why in `report`.
void DropUnfitControllers(manager::Options& options, Report& report);

}  // namespace skiff::preflight
