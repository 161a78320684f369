#include "pkg/preflight/held_back.h"

#include <algorithm>

namespace skiff::preflight {

void DivertLog() {
  // glog takes these from GLOG_* variables too.
  FLAGS_minloglevel = google::GLOG_INFO;
  FLAGS_logtostderr = FLAGS_logtostdout = FLAGS_alsologtostderr = false;
  FLAGS_stderrthreshold = google::GLOG_FATAL;
  google::InitGoogleLogging("skiff");
  for (const auto severity :
       {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_ERROR, google::GLOG_FATAL}) {
    google::SetLogDestination(severity, "");
  }
}

std::optional<Change> ParseHeldBack(std::string_view line) {
  constexpr std::string_view kStart = "dry run: would ";
  if (!line.starts_with(kStart)) return std::nullopt;
  line.remove_prefix(kStart.size());
  const auto take_until = [&](std::string_view end) {
    const std::string_view part = line.substr(0, line.find(end));
    line.remove_prefix(std::min(line.size(), part.size() + end.size()));
    return std::string(part);
  };
  Change change;
  change.verb = take_until(" ");
  change.resource = take_until(" ");
  // The name of a role may hold spaces and brackets.
  const size_t name_end = line.rfind(" (", line.find("-controller): "));
  change.object = line.substr(0, name_end);
  line.remove_prefix(name_end == std::string_view::npos ? line.size() : name_end + 2);
  change.controller = take_until("): ");
  change.reason = line;
  return change;
}

HeldBack::HeldBack(Clock& clock) : clock_(clock), last_new_(clock.Now()) {
  google::AddLogSink(this);
}

HeldBack::~HeldBack() { google::RemoveLogSink(this); }

Changes HeldBack::changes() const {
  const MutexLock lock(mutex_);
  return changes_;
}

bool HeldBack::Includes(const Changes& others) const {
  const MutexLock lock(mutex_);
  return std::ranges::includes(changes_, others, std::less<>());
}

Instant HeldBack::last_new() const {
  const MutexLock lock(mutex_);
  return last_new_;
}

void HeldBack::send(google::LogSeverity /*severity*/, const char* /*path*/, const char* /*file*/,
                    int /*line*/, const google::LogMessageTime& /*time*/, const char* message,
                    size_t length) {
  std::optional<Change> change = ParseHeldBack({message, length});
  const MutexLock lock(mutex_);
  if (change && changes_.insert(std::move(*change)).second) last_new_ = clock_.Now();
}

}  // namespace skiff::preflight
