#include "pkg/client/write_gate.h"

namespace skiff::client {

Status WriteGate::Enter() {
  const bool allowed = may_write_();
  const std::scoped_lock lock(mutex_);
  if (!allowed || closed_)
    return {Fault::kCancelled, "not sent: this process is not the leader, or is stopping"};
  ++in_flight_;
  return {};
}

void WriteGate::Leave(bool outcome_known, Instant now) {
  const std::scoped_lock lock(mutex_);
  --in_flight_;
  if (!outcome_known) last_unknown_ = now;
  left_.notify_all();
}

bool WriteGate::CloseAndDrain(Clock& clock, Duration patience) {
  const Instant began = clock.Now();
  const Instant deadline = began + patience;
  std::unique_lock lock(mutex_);
  closed_ = true;
  while (in_flight_ > 0 && clock.Now() < deadline) clock.WaitUntil(left_, lock, deadline);
  return in_flight_ == 0 && last_unknown_ < began - patience;
}

}  // namespace skiff::client
