#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "pkg/base/failure_log.h"
#include "pkg/client/client.h"
#include "pkg/client/event_recorder.h"
#include "pkg/leaderelection/lease_lock.h"
#include "pkg/leaderelection/options.h"

namespace skiff::leaderelection {

// Each is called at most once, in this order, on a thread of the Elector.
struct Callbacks {
  // It must not block.
  std::function<void()> on_elected;
  // On time even while requests hang, and not for a loss after Stop. "leaderelection lost" has been
  // logged, and MayWrite is false for good: end the process with 1.
  std::function<void()> on_lost;
};

// Contends for a Lease and keeps it, for one term. Thread-safe.
class Elector {
 public:
  // `client` is the Elector's alone, and made with ClientOptionsFor. `events` may write through
  // the gate that asks MayWrite.
  Elector(Options options, client::Client& client, client::EventRecorder& events, Clock& clock,
          metrics::Registry& metrics, Callbacks callbacks);
  // Stops. It waits out a write to the Lease that hangs.
  ~Elector();

  // Call it once. It returns at once.
  void Start();

  // Whether we lead, and the last renewal began less than a renew deadline ago. Cheap: for the
  // WriteGate. A leader that finds the deadline passed has lost.
  bool MayWrite();

  // Ends campaign and renewals, and leaves the Lease to expire. It returns at once.
  void Stop();

  // Stops, and frees the Lease if it is ours, logging the outcome. Returns within `patience`.
  // REQUIRES: no write of this process is in flight.
  void Release(Duration patience);

  // The `leaderElection` check of /healthz.
  Status CheckHealth() const;

 private:
  // Only ever advances.
  enum class Phase : std::uint8_t { kCandidate, kLeader, kLost, kReleasing, kStopped };

  // A thread each, so that no request can hold up the deadline.
  void Campaign(const std::stop_token& stop);
  void WatchForRelease(const std::stop_token& stop);
  void GuardTerm();

  bool AwaitAttempt(Instant due);
  void Attempt();
  Status ListAndWatch(const std::stop_token& stop);
  void FreeLease(const std::stop_token& stop);
  void End(Phase phase);
  bool LeadsLocked();
  void LoseLocked(std::string reason);
  void EnterLocked(Phase phase);

  const Options options_;
  // How long a renewal entitles us to write.
  const Duration tenure_;
  client::Client& client_;
  client::EventRecorder& events_;
  Clock& clock_;
  metrics::Gauge& leading_;
  const Callbacks callbacks_;
  std::stop_source end_attempts_;
  std::stop_source end_watch_;

  // The campaign thread's alone.
  LeaseLock lock_;
  FailureLog failures_;
  Symbol last_holder_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::kCandidate;
  bool seen_free_ = false;  // By the watch, since the last attempt began.
  Duration renewed_at_{};   // When the last successful write began, on Clock::SinceBoot.
  api::ObjectReference won_;
  std::string loss_reason_;

  std::jthread campaign_;
  std::jthread watch_;
  std::jthread guard_;
};

}  // namespace skiff::leaderelection
