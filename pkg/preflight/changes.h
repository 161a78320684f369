#pragma once

#include "pkg/manager/clients.h"
#include "pkg/manager/options.h"
#include "pkg/preflight/reader.h"
#include "pkg/preflight/report.h"

namespace skiff::preflight {

// Whether an event of the change's resource and object shows that the other program has made such
// a write too.
bool IsMadeToo(const Change& change, api::EventType type, const JsonValue& object);

// Adds to `report` the writes that skiff would make, and that kube-controller-manager has not made
// after `wait`: those that fresh dry runs find again and again, and that no event shows.
Status FindChanges(manager::Options options, const manager::Cluster& cluster, const Reader& reader,
                   Duration wait, Clock& clock, Report& report);

}  // namespace skiff::preflight
