#pragma once

#include <unordered_map>

#include "pkg/api/meta.h"
#include "pkg/base/time.h"
#include "pkg/base/token_bucket.h"

namespace skiff::workqueue {

using Key = api::ObjectKey;

// The delay before a retry: the longer of the key's own doubling one and the wait for a bucket that
// all retries share (10 a second, burst 100). So that work resumes soon after an outage, that wait
// is at most 30 s, until a key has been failing for 10 minutes. Not thread-safe.
class RateLimiter {
 public:
  explicit RateLimiter(Duration base_delay) : base_delay_(base_delay) {}

  // Counts one more failure.
  Duration NextDelay(const Key& key, Duration max_delay, Instant now);
  void Forget(const Key& key) { streaks_.erase(key); }
  int Failures(const Key& key) const;

 private:
  struct Streak {
    Instant began;
    Instant turn;  // Its latest place in the bucket's line.
    int failures = 0;
  };

  Duration base_delay_;
  std::unordered_map<Key, Streak> streaks_;
  TokenBucket bucket_{10, 100};
};

}  // namespace skiff::workqueue
