#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <thread>

#include "pkg/client/client.h"
#include "pkg/client/event_recorder.h"
#include "pkg/leaderelection/options.h"

namespace skiff::leaderelection {

// Each is called at most once, on any thread.
struct Callbacks {
  // MayWrite is true by then. It must not block.
  std::function<void()> on_elected;
  // On time even while requests hang, and never after Stop. "leaderelection lost" has been logged,
  // and MayWrite is false for good: end the process with 1.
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
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skiff::leaderelection
