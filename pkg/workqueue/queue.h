#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/base/timer.h"
#include "pkg/metrics/registry.h"
#include "pkg/workqueue/rate_limiter.h"

namespace skiff::workqueue {

struct QueueOptions {
  std::string name;
  std::string controller;
  Duration base_delay = 5ms;
  Duration max_delay = 1000s;
};

// A FIFO of keys. A waiting key is held once, however often it is added, and no two workers hold
// the same key. Thread-safe.
//
// It ignores every add until it is opened, so that a standby queues nothing.
class WorkQueue {
 public:
  WorkQueue(QueueOptions options, Clock& clock, metrics::Registry& metrics);

  void Open();
  bool IsOpen() const;
  // For good: adds are ignored, and waiting workers wake.
  void ShutDown();

  // A key that a worker holds rejoins the back when that worker is done.
  void Add(const Key& key);
  // A key has one timer, the earliest. It does not hold back a plain Add.
  void AddAfter(const Key& key, Duration delay);

  // These are for the worker loop.
  void AddRateLimited(const Key& key, std::optional<Duration> max_delay = std::nullopt);
  void Forget(const Key& key);
  // Blocks. Nothing after ShutDown or `stop`. Every key that it returns needs a Done.
  std::optional<Key> Get(const std::stop_token& stop);
  void Done(const Key& key);

  int Failures(const Key& key) const;
  // When a key that a worker holds was last added. Nothing for any other key.
  std::optional<Instant> LastAdded(const Key& key) const;
  // The keys that Get would return without waiting.
  size_t Depth();

  const QueueOptions& options() const { return options_; }
  metrics::Registry& metrics() const { return metrics_; }

 private:
  using Timers = std::multimap<Instant, Key>;
  struct Stay {
    Instant since;
    Instant last_added;
  };

  // Workers that the queue starts as keys arrive. Their number changes only under its lock, so that
  // no key is left to a worker that is about to end.
  friend class Workers;
  struct Crew {
    int limit = 0;
    std::function<bool()> start_worker;
    int size = 0;
  };
  void AddCrew(Crew& crew);
  // Waits for `stop` or ShutDown first.
  void RemoveCrew(Crew& crew, const std::stop_token& stop);
  // As Get, but also nothing after an idle time. With nothing, the worker has left the crew.
  std::optional<Key> GetOrLeave(Crew& crew, const std::stop_token& stop);
  std::optional<Key> Take(Crew* crew, const std::stop_token& stop);
  void StaffLocked();

  bool AcceptsLocked() const { return open_ && !shut_down_; }
  void AddLocked(const Key& key);
  void AddAfterLocked(const Key& key, Duration delay);
  void FireTimersLocked();
  void Report(metrics::Scrape& scrape);

  const QueueOptions options_;
  Clock& clock_;
  metrics::Registry& metrics_;
  metrics::Counter& adds_;
  metrics::Counter& retries_;
  metrics::Histogram& wait_seconds_;
  metrics::Histogram& work_seconds_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool open_ = false;
  bool shut_down_ = false;
  std::unordered_map<Key, Stay> wanted_;  // Added and not yet handed out.
  std::unordered_map<Key, Stay> held_;    // With a worker.
  std::deque<Key> ready_;                 // Wanted and not held.
  Timers timers_;
  std::unordered_map<Key, Timers::iterator> timer_of_;
  RateLimiter limiter_;

  std::vector<Crew*> crews_;
  std::condition_variable ended_;
  Instant alarm_at_ = Instant::max();
  std::optional<Timer> alarm_;  // Fires the keys' timers while no worker waits for them.

  metrics::Subscription reporting_;
};

}  // namespace skiff::workqueue
