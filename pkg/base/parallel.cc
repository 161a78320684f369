#include "pkg/base/parallel.h"

#include <algorithm>
#include <atomic>

#include "pkg/base/threads.h"

namespace skiff {

void ForEachInParallel(size_t count, size_t width, const std::function<void(size_t)>& action) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) action(index);
  };
  ThreadGroup threads;
  for (size_t i = 1; i < std::min(count, width) && threads.Start(work); ++i) {
  }
  work();
}

}  // namespace skiff
