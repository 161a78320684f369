#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::replicaset {

Definition Define();
// The same controller, for the older kind.
Definition DefineForReplicationControllers();

}  // namespace skiff::controller::replicaset
