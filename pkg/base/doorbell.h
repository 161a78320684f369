#pragma once

#include <condition_variable>
#include <mutex>

#include "pkg/base/clock.h"

namespace skiff {

// Wakes one thread. A ring while it is busy ends its next wait. Thread-safe.
class Doorbell {
 public:
  void Ring() {
    {
      const std::scoped_lock lock(mutex_);
      rung_ = true;
    }
    changed_.notify_one();
  }

  void Wait(Clock& clock, Instant deadline = Instant::max()) {
    std::unique_lock lock(mutex_);
    while (!rung_ && clock.Now() < deadline) clock.WaitUntil(changed_, lock, deadline);
    rung_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

}  // namespace skiff
