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

// Those of its pod in kube-system, or else none. Notes in `report` which it is.
std::vector<std::string> FindFlags(const Reader& reader, Report& report);

// Fails where skiff would refuse the flags. It opens no key file.
Result<manager::Options> OptionsOfDryRun(std::span<const std::string> flags);

// Takes out each controller whose own check fails, and notes why in `report`.
void DropUnfitControllers(manager::Options& options, Report& report);

}  // namespace skiff::preflight
