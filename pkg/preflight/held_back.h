#pragma once

#include <glog/logging.h>

#include <optional>
#include <string_view>

#include "pkg/base/clock.h"
#include "pkg/base/mutex.h"
#include "pkg/preflight/report.h"

// A dry run tells of its writes in the log, so that is where they are read.
namespace skiff::preflight {

// From now on every line of the log reaches the sinks, and only a fatal one stderr. Call it once.
void DivertLog();

// Nothing for any other line.
std::optional<Change> ParseHeldBack(std::string_view line);

// Collects the writes that are held back while it lives. Thread-safe.
class HeldBack final : private google::LogSink {
 public:
  explicit HeldBack(Clock& clock);
  ~HeldBack() override;

  Changes changes() const;
  bool Includes(const Changes& others) const;
  // When the latest was first seen.
  Instant last_new() const;

 private:
  using LogSink::send;
  void send(google::LogSeverity severity, const char* path, const char* file, int line,
            const google::LogMessageTime& time, const char* message, size_t length) override;

  Clock& clock_;
  mutable Mutex mutex_;
  Changes changes_ GUARDED_BY(mutex_);
  Instant last_new_ GUARDED_BY(mutex_);
};

}  // namespace skiff::preflight
