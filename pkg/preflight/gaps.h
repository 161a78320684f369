#pragma once

#include "pkg/manager/options.h"
#include "pkg/preflight/reader.h"
#include "pkg/preflight/report.h"

// What skiff leaves out of kube-controller-manager, and how to tell that a cluster uses it.
namespace skiff::preflight {

// The controllers and feature gates that these flags ask for in vain.
std::vector<Gap> GapsOfFlags(const manager::Options& options);

// Adds to the report's `gaps` and `unreadable`.
void FindGapsOfObjects(const Reader& reader, const manager::Options& options, Report& report);

}  // namespace skiff::preflight
