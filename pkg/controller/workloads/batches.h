#pragma once

// A pass's many requests, a few at a time. Both functions look at `stop` between requests, and
// return one of the errors: a real failure, if there is one among them.

#include <functional>
#include <stop_token>

#include "pkg/base/status.h"

namespace skiff::controller::workloads {

using Send = std::function<Status(size_t index)>;

inline bool IsNamespaceTerminating(const Status& status) {
  return status.code() == 403 && status.HasCause("NamespaceTerminating");
}

// Sends 1, then 2, then 4, so that an exhausted quota costs one request. No batch follows one that
// had an error.
Status SendWithSlowStart(size_t count, const Send& send, const std::stop_token& stop);

// Sends all, whatever becomes of the others.
Status SendAll(size_t count, const Send& send, const std::stop_token& stop);

}  // namespace skiff::controller::workloads
