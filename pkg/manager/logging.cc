#include "pkg/manager/logging.h"

#include <glog/logging.h>
#include <unistd.h>

#include <cstdio>

#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"

namespace skiff::manager {
namespace {

class StderrSink final : public google::LogSink {
 public:
  explicit StderrSink(bool json) : json_(json) {}

  using LogSink::send;
  void send(google::LogSeverity severity, const char* /*path*/, const char* file, int line,
            const google::LogMessageTime& time, const char* message, size_t length) override {
    const LogEntry entry{.severity = google::GetLogSeverityName(severity),
                         .time = std::chrono::floor<Time::duration>(time.when()),
                         .file = file,
                         .line = line,
                         .message = {message, length}};
    const std::string text = json_ ? FormatAsJson(entry) : FormatAsText(entry, getpid());
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
  }

 private:
  const bool json_;
};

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

void StartLogging(const LogOptions& options) {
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
  static StderrSink sink(options.json);
  google::AddLogSink(&sink);
}

}  // namespace skiff::manager
