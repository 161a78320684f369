#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "pkg/base/mutex.h"
#include "pkg/client/transport.h"
#include "pkg/preflight/report.h"

namespace skiff::preflight {

// Stands between the controllers and the network. It lets no write pass, whatever the dry run has
// missed, and knows which reads have failed. Thread-safe.
class ReadOnly {
 public:
  // This object must outlive the result.
  std::shared_ptr<client::Transport> Guard(std::shared_ptr<client::Transport> transport);

  // No request is under way, watches aside.
  bool IsIdle() const;
  // By resource, where the last try of some request has failed.
  Causes Failures() const;

 private:
  class Guarded;

  mutable Mutex mutex_;
  int under_way_ GUARDED_BY(mutex_) = 0;
  std::map<std::string, std::string> failures_ GUARDED_BY(mutex_);  // By path.
};

// "pods" or "jobs.batch" for any path into that resource, and any other path as it is.
std::string ResourceOfPath(std::string_view path);

}  // namespace skiff::preflight
