#pragma once

// A mutex whose use clang checks, in hack/lint. libstdc++'s has no annotations. Where a condition
// variable is involved, use std::mutex: the check cannot follow a wait.

#include <mutex>

#ifdef __clang__
#define SKIFF_LOCKING(...) __attribute__((__VA_ARGS__))
#else
#define SKIFF_LOCKING(...)
#endif

#define GUARDED_BY(mutex) SKIFF_LOCKING(guarded_by(mutex))
#define REQUIRES_LOCK(mutex) SKIFF_LOCKING(requires_capability(mutex))

namespace skiff {

class SKIFF_LOCKING(capability("mutex")) Mutex {
  friend class MutexLock;
  std::mutex mutex_;
};

class SKIFF_LOCKING(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) SKIFF_LOCKING(acquire_capability(mutex)) : lock_(mutex.mutex_) {}
  ~MutexLock() SKIFF_LOCKING(release_capability()) = default;

  void Lock() SKIFF_LOCKING(acquire_capability()) { lock_.lock(); }
  void Unlock() SKIFF_LOCKING(release_capability()) { lock_.unlock(); }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace skiff
