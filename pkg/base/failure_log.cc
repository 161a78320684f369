#include "pkg/base/failure_log.h"

#include <glog/logging.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "pkg/base/strings.h"

namespace skiff {
namespace {

constexpr Duration kFirstPause = 1min;
constexpr Duration kLongestPause = 30min;
constexpr size_t kMaxCauses = 64;

void Log(google::LogSeverity severity, std::string_view line, const std::source_location& where) {
  google::LogMessage(where.file_name(), static_cast<int>(where.line()), severity).stream() << line;
}

// An error may quote how long the attempt took, which makes it no other error.
std::string WithoutTimings(std::string_view text) {
  std::string plain;
  for (const std::string_view word : Split(text, ' ')) {
    if (word == "ms" || word.starts_with("ms:") || word == "milliseconds") {
      plain.erase(plain.find_last_not_of("0123456789 ") + 1);
    }
    plain.append(word).push_back(' ');
  }
  return plain;
}

}  // namespace

void FailureLog::Failed(std::string_view what, const Status& cause, std::source_location where) {
  if (cause.ok() || cause.fault() == Fault::kCancelled) return;
  std::ostringstream text;
  text << cause;
  std::string key = WithoutTimings(text.view());
  const Instant now = clock_.Now();

  const std::scoped_lock lock(mutex_);
  ++failures_;
  const auto known = std::ranges::find(causes_, key, &Repeated::cause);
  if (known == causes_.end()) {
    if (causes_.size() == kMaxCauses) {
      causes_.erase(std::ranges::min_element(causes_, {}, &Repeated::last_seen));
    }
    causes_.push_back(
        {.cause = std::move(key), .logged = now, .last_seen = now, .pause = kFirstPause});
    Log(google::GLOG_WARNING, StrCat(what, ": ", text.view()), where);
    return;
  }

  // A cause that had stayed away is news again.
  const bool returned = now - std::exchange(known->last_seen, now) >= kFirstPause * 5;
  ++known->unlogged;
  if (!returned && now - known->logged < known->pause) return;
  const Duration span = std::chrono::floor<std::chrono::seconds>(now - known->logged);
  const std::uint64_t count = std::exchange(known->unlogged, 0);
  Log(google::GLOG_WARNING,
      StrCat(what, ": ", text.view(),
             count == 1 ? "" : StrCat(" (", count, " times in ", FormatDuration(span), ')')),
      where);
  known->logged = now;
  known->pause = returned ? kFirstPause : std::min(known->pause * 2, kLongestPause);
}

void FailureLog::Recovered(std::string_view what, std::source_location where) {
  const std::scoped_lock lock(mutex_);
  if (failures_ == 0) return;
  Log(google::GLOG_INFO,
      StrCat(what, ", after ", failures_, failures_ == 1 ? " failure" : " failures"), where);
  failures_ = 0;
  causes_ = std::vector<Repeated>();
}

}  // namespace skiff
