#include "pkg/workqueue/rate_limiter.h"

#include <algorithm>

#include "pkg/base/backoff.h"

namespace skiff::workqueue {

Duration RateLimiter::NextDelay(const Key& key, Duration max_delay, Instant now) {
  return std::max(Doubled(base_delay_, failures_[key]++, max_delay), bucket_.Reserve(now));
}

int RateLimiter::Failures(const Key& key) const {
  const auto found = failures_.find(key);
  return found == failures_.end() ? 0 : found->second;
}

}  // namespace skiff::workqueue
