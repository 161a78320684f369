#pragma once

#include <cstdint>
#include <mutex>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/base/status.h"

namespace skiff {

// The warnings of a loop, or of many loops that fail together. A cause is logged when it first
// comes, and then only counted: the count follows after a minute, then at doubling intervals of up
// to half an hour, and when the failures end. Thread-safe.
class FailureLog {
 public:
  explicit FailureLog(const Clock& clock = SystemClock()) : clock_(clock) {}

  // Logs "WHAT: CAUSE", unless that cause is a repeat, whatever its `what`. Success and a
  // cancellation are ignored.
  void Failed(std::string_view what, const Status& cause,
              std::source_location where = std::source_location::current());

  // After failures, logs "WHAT, after N failures", and starts afresh. Otherwise it is cheap.
  void Recovered(std::string_view what,
                 std::source_location where = std::source_location::current());

 private:
  struct Repeated {
    std::string cause;
    Instant logged;
    Instant last_seen;
    Duration pause{};
    std::uint64_t unlogged = 0;
  };

  const Clock& clock_;
  std::mutex mutex_;
  std::vector<Repeated> causes_;
  std::uint64_t failures_ = 0;
};

}  // namespace skiff
