#include "pkg/controller/identity/root_ca.h"

#include <glog/logging.h>

#include <map>
#include <optional>
#include <utility>

#include "pkg/base/file.h"
#include "pkg/base/mutex.h"
#include "pkg/base/strings.h"
#include "pkg/client/pem.h"

namespace skiff::controller {
namespace {

constexpr Duration kLookPeriod = 8s;
// A file that is being written may be a sound bundle that lacks its end.
constexpr Duration kSettlingTime = 1s;
constexpr int kMaxLooksAtStart = 5;

Result<std::string> ReadBundle(const std::string& path) {
  Result<std::string> text = ReadFile(path);
  if (!text) return text;
  if (const auto parsed = client::ParseCertificates(*text); !parsed) return parsed.error().In(path);
  // The bytes are published as they are, and pods skip a line that starts with the mark.
  if (text->starts_with("\xEF\xBB\xBF") && !client::ParseCertificates('#' + *text)) {
    return Invalid(StrCat(path, ": a byte order mark would hide the certificate from pods"));
  }
  return text;
}

}  // namespace

class RootCa::File {
 public:
  File(std::string path, Symbol content) : path_(std::move(path)), content_(std::move(content)) {}

  // Null for an empty path.
  static Result<std::shared_ptr<File>> Open(const std::string& path) {
    static Mutex mutex;
    static auto& opened = *new std::map<std::string, std::shared_ptr<File>>;
    const MutexLock lock(mutex);
    std::shared_ptr<File>& file = opened[path];
    if (!file && !path.empty()) {
      const Result<std::string> text = ReadBundle(path);
      if (!text) return text.error();
      file = std::make_shared<File>(path, *text);
    }
    return file;
  }

  Symbol content() {
    const MutexLock lock(mutex_);
    return content_;
  }

  // Whether new bytes wait for a second look.
  bool Look(const Clock& clock) {
    const MutexLock one_at_a_time(looking_);
    const Result<std::string> text = ReadBundle(path_);
    const bool was_failing = std::exchange(failing_, !text);
    LOG_IF(WARNING, !text && !was_failing) << "the root CA stays as it was: " << text.error();
    if (!text || content() == *text) {
      candidate_ = {};
      return false;
    }
    if (candidate_ != *text) {
      candidate_ = *text;
      candidate_since_ = clock.Now();
    }
    if (clock.Now() - candidate_since_ < kSettlingTime) return true;
    LOG(INFO) << "the root CA has changed in " << path_;
    const MutexLock lock(mutex_);
    content_ = std::exchange(candidate_, {});
    return false;
  }

 private:
  const std::string path_;
  Mutex mutex_;
  Symbol content_ GUARDED_BY(mutex_);

  Mutex looking_;  // Apart, so that a slow disk holds up no pass.
  Symbol candidate_ GUARDED_BY(looking_);
  Instant candidate_since_ GUARDED_BY(looking_);
  bool failing_ GUARDED_BY(looking_) = false;
};

Status RootCa::Check(const settings::Values& settings) {
  return File::Open(settings.Get(kRootCaFile).text).status().In("--root-ca-file");
}

RootCa::RootCa(const settings::Values& settings, Clock& clock)
    : clock_(clock),
      file_(File::Open(settings.Get(kRootCaFile).text).value()),
      known_(file_ ? file_->content() : Symbol(settings.Get(kKubeconfigCa))) {}

Symbol RootCa::Get() const { return file_ ? file_->content() : known_; }

void RootCa::Start(ControlLoop& loop, const std::stop_token& stop) {
  if (file_) {
    for (int looks = 1; file_->Look(clock_) && looks < kMaxLooksAtStart; ++looks) {
      clock_.Sleep(kSettlingTime, stop);
    }
    known_ = file_->content();
  }
  loop.Start(stop);
  if (file_) loop.queue().AddAfter({}, kLookPeriod);
}

workqueue::Outcome RootCa::Follow(const std::function<void()>& on_change) {
  const bool unsettled = file_->Look(clock_);
  if (const Symbol now = file_->content(); std::exchange(known_, now) != now) on_change();
  return workqueue::Revisit{unsettled ? kSettlingTime : kLookPeriod};
}

}  // namespace skiff::controller
