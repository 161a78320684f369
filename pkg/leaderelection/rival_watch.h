#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <stop_token>
#include <thread>

#include "pkg/api/lease.h"
#include "pkg/base/failure_log.h"
#include "pkg/client/client.h"

namespace skiff::leaderelection {

// Tells whether nobody renews a Lease that we do not contend for, but whose holder does our work.
// It only reads. Thread-safe.
class RivalWatch {
 public:
  // `on_change` runs on the thread that polls, and must not block. It is first told true, and then
  // false and true in turn. Whenever IsClear has turned false, it is told so before the next true.
  RivalWatch(api::ObjectKey lease, client::Client& client, Clock& clock,
             std::function<void(bool clear)> on_change);

  // Polls from now on, until it dies.
  void Start();
  // One read. Not beside Start.
  void Poll(const std::stop_token& stop);

  // A recent read found nobody. Cheap: for the WriteGate.
  bool IsClear() const { return clock_.SinceBoot() < clear_until_.load(); }

 private:
  void Observe(const api::LeaseSpec& spec);
  void Tell(bool clear);

  const api::ObjectKey lease_;
  client::Client& client_;
  Clock& clock_;
  const std::function<void(bool)> on_change_;
  std::atomic<Duration> clear_until_ = Duration::min();  // On Clock::SinceBoot.

  // The polling thread's alone.
  FailureLog failures_;
  std::optional<api::LeaseSpec> last_seen_;
  Instant held_until_ = Instant::min();
  Symbol named_holder_;  // In the log.
  bool told_clear_ = false;

  std::jthread thread_;
};

}  // namespace skiff::leaderelection
