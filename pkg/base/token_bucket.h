#pragma once

#include "pkg/base/time.h"

namespace skiff {

// Allows `rate` events a second, and `burst` at once. Starts full. Not thread-safe.
class TokenBucket {
 public:
  TokenBucket(double rate, double burst) : rate_(rate), burst_(burst), tokens_(burst) {}

  // Takes a token if there is one.
  bool TryTake(Instant now);
  // Takes a token, on credit if need be, and tells how long to wait for it. REQUIRES: rate > 0.
  Duration Reserve(Instant now);
  // Returns a reserved token that was not used.
  void Refund();
  // Whether it is as good as a new one.
  bool IsFull(Instant now) const;

 private:
  void Refill(Instant now);

  double rate_;
  double burst_;
  double tokens_;
  Instant refilled_;
};

}  // namespace skiff
