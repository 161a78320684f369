#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "pkg/base/clock.h"

namespace skiff::client {

// Hundreds of TLS handshakes at once, as when all watches start, would riddle the heap with holes.
// So they take turns, but only while the line moves: a stalled server holds up nobody for long.
// Thread-safe.
//
// skiff no longer uses this: it stays for the programs that do.
class HandshakeTurns {
 public:
  static constexpr int kAtOnce = 8;
  static constexpr Duration kPatience = 250ms;

  explicit HandshakeTurns(Clock& clock) : clock_(clock) {}

  void Run(const std::stop_token& stop, const auto& handshake) {
    std::unique_lock lock(mutex_);
    const Instant arrived = clock_.Now();
    while (running_ >= kAtOnce && !stop.stop_requested()) {
      const Instant deadline = std::max(arrived, last_end_) + kPatience;
      if (clock_.Now() >= deadline) break;
      clock_.WaitUntil(ended_, lock, deadline);
    }
    ++running_;
    lock.unlock();
    handshake();
    lock.lock();
    --running_;
    last_end_ = clock_.Now();
    ended_.notify_one();
  }

 private:
  Clock& clock_;
  std::mutex mutex_;
  std::condition_variable ended_;
  int running_ = 0;
  Instant last_end_;
};

}  // namespace skiff::client
