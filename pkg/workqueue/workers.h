#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <thread>
#include <variant>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/base/threads.h"
#include "pkg/workqueue/queue.h"

namespace skiff::workqueue {

// Nothing more to do until something changes: Forget.
struct Settled {};
// AddRateLimited, without a limit on attempts.
struct Retry {
  Status cause;                       // Logged, unless it is ok: then the key is merely polled.
  std::optional<Duration> max_delay;  // In place of the queue's.
};
// Forget, and AddAfter.
struct Revisit {
  Duration delay{};
};
using Outcome = std::variant<Settled, Retry, Revisit>;

inline Outcome SettledIfOk(Status status) {
  if (status.ok()) return Settled{};
  return Retry{.cause = std::move(status)};
}

using Reconciler = std::function<Outcome(const Key&, const std::stop_token&)>;

// The worker loop's one step, and the only place that turns an outcome into queue calls. Blocks for
// a key. False once the queue is shut down or `stop` is requested.
bool ProcessNext(WorkQueue& queue, const Reconciler& reconcile, const std::stop_token& stop);

// Opens the queue, and runs that loop on up to `count` threads, which start when there is work and
// end when idle, until `stop`. The destructor waits for it.
class Workers {
 public:
  Workers(WorkQueue& queue, int count, Reconciler reconcile, const std::stop_token& stop);
  ~Workers();

 private:
  void Work();

  WorkQueue& queue_;
  const std::stop_token stop_;
  Reconciler reconcile_;
  WorkQueue::Crew crew_;
  ThreadGroup threads_;
};

}  // namespace skiff::workqueue
