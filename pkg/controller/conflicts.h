#pragma once

#include <functional>

#include "pkg/base/status.h"

namespace skiff::controller {

struct ConflictPolicy {
  int attempts = 5;
  // Whether an error means that the attempt rested on an outdated copy.
  std::function<bool(const Status&)> outdated = &Status::IsConflict;
};

// Calls `attempt` until it ends in something other than a conflict, or the attempts are spent, and
// returns its last result. With `again`, it must read the object live and decide afresh.
inline Status RetryOnConflict(const std::function<Status(bool again)>& attempt,
                              const ConflictPolicy& policy = {}) {
  for (int made = 1;; ++made) {
    Status status = attempt(made > 1);
    if (status.ok() || made >= policy.attempts || !policy.outdated(status)) return status;
  }
}

}  // namespace skiff::controller
