#pragma once

#include <functional>
#include <memory>

#include "pkg/base/clock.h"

namespace skiff {

// Calls a function at a time. All timers of one clock share one thread, so the function must not
// block: it queues a key, or wakes someone. Thread-safe.
class Timer {
 public:
  Timer(Clock& clock, std::function<void()> on_due);
  // Waits for a call that is under way. REQUIRES: it is not made from that call.
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // In place of the time that was set before. Instant::max() is never.
  void Set(Instant due);

 private:
  class Service;

  const std::function<void()> on_due_;
  const std::shared_ptr<Service> service_;
  Instant due_ = Instant::max();  // Under the service's lock.
};

}  // namespace skiff
