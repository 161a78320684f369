#pragma once

#include <set>
#include <string>

#include "pkg/base/mutex.h"
#include "pkg/client/discovery.h"

namespace skiff::controller::namespaces {

// Remembers the API versions that, when they last answered, offered nothing to delete in a
// namespace. While such a one is down, as a metrics server often is, it hides no content.
// Thread-safe.
class ReadOnlyApis {
 public:
  // Learns from the answer, and returns it without the failures of those versions.
  Result<client::Discovery> Excuse(Result<client::Discovery> discovery);

 private:
  Mutex mutex_;
  std::set<std::string> versions_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::namespaces
