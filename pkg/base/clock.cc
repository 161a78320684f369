#include "pkg/base/clock.h"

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
    // The library converts the deadline to wall time. Instant::max() overflows there, and the wait
    // then returns at once without having released the lock.
    changed.wait_until(lock, std::min(deadline, Now() + 24h));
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
