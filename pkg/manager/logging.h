#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pkg/base/status.h"
#include "pkg/base/time.h"

namespace skiff::manager {

struct LogOptions {
  bool json = false;
  int verbosity = 0;
  std::string vmodule;  // "pattern=N,…"
};

struct LogEntry {
  std::string_view severity;  // INFO, WARNING, ERROR or FATAL
  Time time;
  std::string_view file;
  int line = 0;
  std::string_view message;
};

// Each gives exactly one line, whatever the message holds.
std::string FormatAsText(const LogEntry& entry, int process_id);
std::string FormatAsJson(const LogEntry& entry);

// From now on glog writes to stderr through one of those, and nowhere else, and never waits for the
// reader. Call it once.
Status StartLogging(const LogOptions& options);

// Call it before the process ends. False where lines are still unread after `patience`.
bool FlushLog(Duration patience = 1s);

// Those for which the reader was too slow, or that stderr refused.
std::uint64_t DroppedLogLines();

}  // namespace skiff::manager
