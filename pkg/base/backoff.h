#pragma once

#include "pkg/base/time.h"

namespace skiff {

// `base` doubled `failures` times, but at most `cap`.
Duration Doubled(Duration base, int failures, Duration cap);

// The pauses of a loop that retries for ever: from 0.8 s, doubling, with jitter, at most 10 s.
// Two quiet minutes start it afresh. Not thread-safe.
class Backoff {
 public:
  Duration Next(Instant now);

 private:
  int failures_ = 0;
  Instant last_failure_;
};

}  // namespace skiff
