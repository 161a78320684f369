#include "pkg/base/token_bucket.h"

#include <algorithm>

namespace skiff {

void TokenBucket::Refill(Instant now) {
  if (now <= refilled_) return;
  tokens_ = std::min(burst_, tokens_ + (rate_ * ToSeconds(now - refilled_)));
  refilled_ = now;
}

bool TokenBucket::TryTake(Instant now) {
  Refill(now);
  if (tokens_ < 1) return false;
  --tokens_;
  return true;
}

Duration TokenBucket::Reserve(Instant now) {
  Refill(now);
  --tokens_;
  return tokens_ >= 0 ? 0s : FromSeconds(-tokens_ / rate_);
}

bool TokenBucket::IsFull(Instant now) const {
  return tokens_ + (rate_ * ToSeconds(now - refilled_)) >= burst_;
}

void TokenBucket::Refund() { tokens_ = std::min(burst_, tokens_ + 1); }

}  // namespace skiff
