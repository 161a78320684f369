#include "pkg/workqueue/rate_limiter.h"

#include <algorithm>

#include "pkg/base/backoff.h"

namespace skiff::workqueue {
namespace {

constexpr Duration kLongestWait = 30s;
// Thousands of keys that fail for good would otherwise use up the client's rate limit.
constexpr Duration kHopelessAfter = 10min;

}  // namespace

Duration RateLimiter::NextDelay(const Key& key, Duration max_delay, Instant now) {
  Streak& streak = streaks_.try_emplace(key, now, now).first->second;
  // A key has one timer, so it keeps a turn that is still to come, and takes no second token.
  if (streak.turn <= now) {
    Duration wait = bucket_.Reserve(now);
    if (wait > kLongestWait && now - streak.began < kHopelessAfter) {
      bucket_.Refund();
      wait = kLongestWait;
    }
    streak.turn = now + wait;
  }
  return std::max(Doubled(base_delay_, streak.failures++, max_delay), streak.turn - now);
}

int RateLimiter::Failures(const Key& key) const {
  const auto found = streaks_.find(key);
  return found == streaks_.end() ? 0 : found->second.failures;
}

}  // namespace skiff::workqueue
