#include "pkg/base/backoff.h"

#include <algorithm>

#include "pkg/base/random.h"

namespace skiff {

Duration Doubled(Duration base, int failures, Duration cap) {
  for (; failures > 0 && base < cap; --failures) base *= 2;
  return std::min(base, cap);
}

Duration Backoff::Next(Instant now) {
  if (now - last_failure_ > 2min) failures_ = 0;
  last_failure_ = now;
  return Stretch(Doubled(800ms, failures_++, 5s), 2);
}

}  // namespace skiff
