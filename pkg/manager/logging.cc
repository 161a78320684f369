#include "pkg/manager/logging.h"

#include <glog/logging.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "pkg/base/clock.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/manager/log_writer.h"

namespace skiff::manager {
namespace {

constexpr size_t kMaxUnreadBytes = size_t{4} << 20U;

// What follows a crash writes to stderr by itself, and would hang there.
void FlushOrAbort() {
  if (!FlushLog()) std::abort();
}

class StderrSink final : public google::LogSink {
 public:
  explicit StderrSink(bool json)
      : json_(json),
        writer_(STDERR_FILENO, kMaxUnreadBytes, std::bind_front(&StderrSink::GapNotice, this)) {}

  LogWriter& writer() { return writer_; }

  using LogSink::send;
  void send(google::LogSeverity severity, const char* /*path*/, const char* file, int line,
            const google::LogMessageTime& time, const char* message, size_t length) override {
    const LogEntry entry{.severity = google::GetLogSeverityName(severity),
                         .time = std::chrono::floor<Time::duration>(time.when()),
                         .file = file,
                         .line = line,
                         .message = {message, length}};
    writer_.Add(Format(entry));
    if (severity == google::GLOG_FATAL) FlushOrAbort();
  }

 private:
  std::string Format(const LogEntry& entry) const {
    return json_ ? FormatAsJson(entry) : FormatAsText(entry, getpid());
  }

  std::string GapNotice(std::uint64_t count) const {
    return Format({.severity = "WARNING",
                   .time = SystemClock().WallNow(),
                   .file = "logging.cc",
                   .line = __LINE__,
                   .message = StrCat("lines dropped here because stderr took none: ", count)});
  }

  const bool json_;
  LogWriter writer_;
};

// Never freed: its thread may hang in a write.
StderrSink* sink = nullptr;

}  // namespace

// klog's header, which log collectors know: "I0102 15:04:05.000000       1 file.cc:12] ".
std::string FormatAsText(const LogEntry& entry, int process_id) {
  const std::string time = FormatMicroTime(entry.time);
  std::string id = std::to_string(process_id);
  id.insert(0, 7 - std::min<size_t>(7, id.size()), ' ');
  return StrCat(entry.severity.front(), time.substr(5, 2), time.substr(8, 2), ' ',
                time.substr(11, 15), ' ', id, ' ', entry.file, ':', entry.line, "] ",
                EscapeControls(entry.message), '\n');
}

std::string FormatAsJson(const LogEntry& entry) {
  const double milliseconds = static_cast<double>(entry.time.time_since_epoch().count()) / 1000;
  const Json line = Json::Object({{"ts", Json::Raw(FormatNumber(milliseconds))},
                                  {"level", ToLower(entry.severity)},
                                  {"caller", StrCat(entry.file, ':', entry.line)},
                                  {"msg", entry.message}});
  return line.text() + '\n';
}

Status StartLogging(const LogOptions& options) {
  auto started = std::make_unique<StderrSink>(options.json);
  if (!started->writer().Start()) return Failed("cannot start a thread for the log");
  sink = started.release();

  // glog takes these from GLOG_* variables too, and would then write past the sink.
  FLAGS_logtostderr = FLAGS_logtostdout = FLAGS_alsologtostderr = false;
  FLAGS_stderrthreshold = google::NUM_SEVERITIES;
  FLAGS_v = options.verbosity;
  FLAGS_vmodule = options.vmodule;
  google::InitGoogleLogging("skiff");
  for (const auto severity :
       {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_ERROR, google::GLOG_FATAL}) {
    google::SetLogDestination(severity, "");
  }
  google::AddLogSink(sink);
  static const std::terminate_handler kReport = std::set_terminate([] {
    FlushOrAbort();
    kReport();
  });
  return {};
}

bool FlushLog(Duration patience) { return sink == nullptr || sink->writer().Flush(patience); }

std::uint64_t DroppedLogLines() { return sink == nullptr ? 0 : sink->writer().dropped(); }

}  // namespace skiff::manager
