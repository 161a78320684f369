#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "pkg/base/time.h"

namespace skiff {

// The source of all time, so that tests can step it. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual Instant Now() const = 0;
  virtual Time WallNow() const = 0;
  // Monotonic like Now, but it also runs while the machine is suspended.
  virtual Duration SinceBoot() const = 0;

  // Waits for a notification or `deadline`, and may return early: call it in a loop.
  virtual void WaitUntil(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                         Instant deadline) = 0;

  // False where `stop` ended the sleep, or had been requested before.
  virtual bool Sleep(Duration duration, const std::stop_token& stop);
};

Clock& SystemClock();

void WaitForStop(const std::stop_token& stop);

}  // namespace skiff
