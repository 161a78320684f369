#pragma once

#include "pkg/manager/clients.h"
#include "pkg/manager/options.h"
#include "pkg/preflight/report.h"

namespace skiff::preflight {

// What the controllers do in one dry run from a cold start.
struct Rehearsal {
  Changes changes;
  Causes unreadable;
  Causes unfinished;  // Controllers, of which `changes` may lack some.
  // From when all caches were full to the last of the changes.
  Duration last_change_after{};
};

// Runs the controllers of `options` until they have been through their work. Given an `earlier`
// run, it lasts as long as that took to find its changes, or until all those are found again.
Result<Rehearsal> Rehearse(const manager::Options& options, const manager::Cluster& cluster,
                           Clock& clock, const Rehearsal* earlier = nullptr);

}  // namespace skiff::preflight
