#include "pkg/base/clock.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>

namespace skiff {
namespace {

class RealClock final : public Clock {
 public:
  Instant Now() const override { return std::chrono::steady_clock::now(); }

  Time WallNow() const override {
    return std::chrono::floor<Time::duration>(std::chrono::system_clock::now());
  }

  Duration SinceBoot() const override {
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
  }

  void WaitUntil(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                 Instant deadline) override {
    // The library's wait_until waits on wall time, and would oversleep when that is set back.
    const Duration since_start = std::max(deadline, Instant()).time_since_epoch();
    const timespec until{.tv_sec = since_start / 1s, .tv_nsec = (since_start % 1s).count()};
    pthread_cond_clockwait(changed.native_handle(), lock.mutex()->native_handle(), CLOCK_MONOTONIC,
                           &until);
  }
};

}  // namespace

bool Clock::Sleep(Duration duration, const std::stop_token& stop) {
  if (duration <= 0s) return !stop.stop_requested();
  const Instant deadline = Now() + duration;
  std::mutex mutex;
  std::condition_variable stopped;
  const std::stop_callback wake(stop, [&] {
    const std::scoped_lock lock(mutex);
    stopped.notify_all();
  });
  std::unique_lock lock(mutex);
  while (!stop.stop_requested() && Now() < deadline) WaitUntil(stopped, lock, deadline);
  return !stop.stop_requested();
}

Clock& SystemClock() {
  static RealClock clock;
  return clock;
}

void WaitForStop(const std::stop_token& stop) {
  while (SystemClock().Sleep(24h, stop)) {
  }
}

}  // namespace skiff
