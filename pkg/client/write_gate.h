#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "pkg/base/clock.h"
#include "pkg/base/status.h"

namespace skiff::client {

// Every write of the clients that share a gate passes it just before it is sent. Thread-safe.
class WriteGate {
 public:
  // `may_write` is asked for each write, on any thread. It must not block.
  explicit WriteGate(std::function<bool()> may_write) : may_write_(std::move(may_write)) {}

  // On success, the write counts as in flight until Leave.
  Status Enter();
  // `outcome_known` is false where the server may still be applying it.
  void Leave(bool outcome_known, Instant now);

  // Admits no further write, and waits for those in flight. True where the outcome is known of
  // each of them, and of each that ended within `patience` before.
  bool CloseAndDrain(Clock& clock, Duration patience);

 private:
  const std::function<bool()> may_write_;
  std::mutex mutex_;
  std::condition_variable left_;
  int in_flight_ = 0;
  bool closed_ = false;
  Instant last_unknown_ = Instant::min();
};

}  // namespace skiff::client
