#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "pkg/base/threads.h"
#include "pkg/base/timer.h"

namespace skiff {

// How long a thread waits for more work before it ends.
inline constexpr Duration kThreadIdleTime = 2s;

// Runs tasks in their order, on threads that start when there is work and end when idle. One stays,
// so that others' threads cannot crowd the pool out of a limit. There are up to `width`, and up to
// eight times that while no task ends, so that a few which hang hold up the others only briefly.
// Thread-safe.
class ThreadPool {
 public:
  static constexpr Duration kPatience = 500ms;

  explicit ThreadPool(size_t width, Clock& clock = SystemClock());
  // Drops the tasks that have not begun, and waits for the others.
  ~ThreadPool();

  void Post(std::function<void()> task);

 private:
  void Work();
  bool AwaitTask(std::unique_lock<std::mutex>& lock);
  void AddThreadLocked();
  void WatchBacklogLocked();
  void RelieveBacklog();

  const size_t width_;
  Clock& clock_;
  std::mutex mutex_;
  std::deque<std::function<void()>> tasks_;
  // The last is woken first, so that the others can end.
  std::vector<std::condition_variable*> idle_;
  size_t thread_count_ = 0;
  bool watching_backlog_ = false;
  bool progressed_ = false;  // Since the backlog was last looked at.
  bool ending_ = false;
  ThreadGroup threads_;
  Timer backlog_timer_;
};

}  // namespace skiff
