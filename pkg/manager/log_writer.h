#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "pkg/base/time.h"

namespace skiff::manager {

// Writes lines to a descriptor on a thread of its own, so that a reader who has stopped holds up
// nobody else. Past `capacity` bytes it drops the oldest lines. Thread-safe.
class LogWriter {
 public:
  // The line that stands for `count` dropped ones.
  using GapNotice = std::function<std::string(std::uint64_t count)>;

  LogWriter(int descriptor, size_t capacity, GapNotice gap_notice);
  // Waits until every line is written or refused.
  ~LogWriter();

  // False where the system has no thread to give.
  [[nodiscard]] bool Start();

  void Add(std::string line);
  // False where lines still wait after `patience`.
  bool Flush(Duration patience);

  std::uint64_t dropped() const;

 private:
  void Run();

  const int descriptor_;
  const size_t capacity_;
  const GapNotice gap_notice_;

  mutable std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable drained_;
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  std::uint64_t dropped_ = 0;
  bool writing_ = false;
  bool ending_ = false;
  std::jthread thread_;
};

}  // namespace skiff::manager
