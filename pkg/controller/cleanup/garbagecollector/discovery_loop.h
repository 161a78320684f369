#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "pkg/base/backoff.h"
#include "pkg/base/failure_log.h"
#include "pkg/client/discovery.h"

namespace skiff::controller::garbagecollector {

// Decides when discovery runs: periodically, on request, and again after a failure. Thread-safe.
class DiscoveryLoop {
 public:
  // Called one at a time.
  struct Callbacks {
    std::function<void(const client::Discovery&)> on_answer;
    std::function<void()> on_failure;
    // Ends each turn. Tells how soon it needs another.
    std::function<std::optional<Duration>()> on_turn;
  };

  DiscoveryLoop(client::Client& client, Clock& clock, Callbacks callbacks)
      : client_(client), clock_(clock), callbacks_(std::move(callbacks)) {}

  void Run(const std::stop_token& stop);
  // One turn of Run. Tells when the next is due.
  Instant Step(const std::stop_token& stop);

  // Neither waits. The second is for a CRD or APIService that has changed: discovery lags behind.
  void Request();
  void RequestWithFollowUp();
  // Discovers now, unless a discovery that began at `since` or later has succeeded.
  Status EnsureSince(Instant since, const std::stop_token& stop);
  Status EnsureWithin(Duration age, const std::stop_token& stop) {
    return EnsureSince(clock_.Now() - age, stop);
  }

 private:
  // REQUIRES: `turn_mutex_`.
  Status Discover(const std::stop_token& stop);

  client::Client& client_;
  Clock& clock_;
  FailureLog failures_{clock_};
  const Callbacks callbacks_;

  std::mutex turn_mutex_;              // Held throughout a discovery, and taken before `mutex_`.
  std::optional<Instant> discovered_;  // When the last successful one began.
  Backoff backoff_;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool wake_ = false;
  Instant next_discovery_;
  Instant last_discovery_;
  Instant follow_up_;  // Discovery is repeated until one has begun at this time or later.
};

}  // namespace skiff::controller::garbagecollector
