#pragma once

#include <string>
#include <string_view>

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

// From now on glog writes to stderr through one of those, and nowhere else. Call it once.
void StartLogging(const LogOptions& options);

}  // namespace skiff::manager
