#pragma once

#include <atomic>
#include <mutex>

#include "pkg/base/clock.h"

namespace skiff::fakes {

// Stands still until it is stepped.
class FakeClock : public Clock {
 public:
  static constexpr Time kStart = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

  void Step(Duration duration) { elapsed_ += duration.count(); }

  Instant Now() const override { return Instant(SinceBoot()); }
  Time WallNow() const override { return kStart + std::chrono::floor<Time::duration>(elapsed()); }
  Duration SinceBoot() const override { return 1000h + elapsed(); }
  Duration elapsed() const { return Duration(elapsed_); }

  // Callers wait in a loop, so waking them often is all that a Step needs.
  void WaitUntil(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                 Instant /*deadline*/) override {
    changed.wait_for(lock, 1ms);
  }

 private:
  std::atomic<Duration::rep> elapsed_ = 0;
};

// For code on the test's own thread: a sleep steps the clock, and returns at once.
class SelfSteppingClock : public FakeClock {
 public:
  bool Sleep(Duration duration, const std::stop_token& stop) override {
    if (duration > 0s) Step(duration);
    return !stop.stop_requested();
  }
};

}  // namespace skiff::fakes
