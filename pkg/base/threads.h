#pragma once

// Ways to start threads that survive a limit on their number, as a pod's PID limit is.

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>

namespace skiff {

// For a thread that the process cannot do without: waits until the system allows one.
std::jthread StartThread(const std::function<void(const std::stop_token&)>& work);

// Threads that come and go. Thread-safe.
class ThreadGroup {
 public:
  ~ThreadGroup() { Join(); }

  // False, and logged now and then, where the system allows no further thread.
  [[nodiscard]] bool Start(std::function<void()> work);
  // Waits until it does, or until `stop`.
  void StartPatiently(const std::function<void()>& work, const std::stop_token& stop);
  // Returns once no thread runs.
  void Join();

 private:
  using Threads = std::list<std::thread>;
  void Retire(Threads::iterator own);

  std::mutex mutex_;
  std::condition_variable emptied_;
  Threads running_;
};

}  // namespace skiff
