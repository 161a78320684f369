#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>

namespace skiff::server {

// A thread for each open connection or other task, and none at rest. Thread-safe.
class ConnectionThreads {
 public:
  explicit ConnectionThreads(size_t capacity) : capacity_(capacity) {}
  // Stops all, and waits for them.
  ~ConnectionThreads();

  // When full, it stops the oldest to make room, so that idle connections cannot lock a probe out.
  // False where the system has no thread to give.
  [[nodiscard]] bool Start(std::function<void(const std::stop_token&)> serve);

 private:
  using Threads = std::list<std::jthread>;

  void Retire(Threads::iterator thread);

  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable retired_;
  Threads running_;  // Oldest first.
  // No thread can join itself, so each joins the one that ended before it.
  std::jthread last_retired_;
};

}  // namespace skiff::server
