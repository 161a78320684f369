#pragma once

#include "pkg/controller/controller.h"

namespace skiff::controller::garbagecollector {

// Deletes objects whose owners are gone, and carries out foreground and orphan deletion.
Definition Define();

}  // namespace skiff::controller::garbagecollector
