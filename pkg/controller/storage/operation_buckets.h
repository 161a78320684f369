#pragma once

#include "pkg/metrics/registry.h"

namespace skiff::controller::storage {

// Seconds that provisioning, deleting, attaching or detaching takes.
inline metrics::Buckets OperationBuckets() {
  return {0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 25, 50, 120, 300, 600};
}

}  // namespace skiff::controller::storage
