#include "pkg/controller/identity/root_ca.h"

#include <glog/logging.h>
#include <sys/stat.h>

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

// What every namespace may be given of `text`.
Result<std::string> Publishable(std::string text) {
  if (text.contains("PRIVATE KEY-----")) {
    return Invalid("holds a private key, which would be published in every namespace");
  }
  // Pods would skip a certificate behind a byte order mark. Joined files have one in the middle.
  constexpr std::string_view kMarked = "\xEF\xBB\xBF-----BEGIN";
  for (size_t at = 0; (at = text.find(kMarked, at)) != std::string::npos;) {
    text.erase(at, kMarked.find('-'));
  }
  return text;
}

Result<std::string> ReadBundle(const std::string& path) {
  Result<std::string> text = ReadFile(path);
  if (!text) return text;
  text = Publishable(std::move(*text));
  if (!text) return text.error().In(path);
  if (const auto parsed = client::ParseCertificates(*text); !parsed) return parsed.error().In(path);
  return text;
}

Symbol KubeconfigCa(const settings::Values& settings) {
  const Result<std::string> text = Publishable(settings.Get(kKubeconfigCa));
  LOG_IF(ERROR, !text) << "the kubeconfig's CA is not used as the root CA: it " << text.error();
  return text ? Symbol(*text) : Symbol();
}

// Differs once the file was written, or another has taken its place.
std::string StampOf(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return {};
  return StrCat(file.st_ino, ' ', file.st_size, ' ', file.st_ctim.tv_sec, ' ',
                file.st_ctim.tv_nsec);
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

  const std::string& path() const { return path_; }

  Symbol content() {
    const MutexLock lock(mutex_);
    return content_;
  }

  // When to look again, even if the file stays as it is.
  std::optional<Duration> Look(const Clock& clock) {
    const MutexLock one_at_a_time(looking_);
    const Result<std::string> text = ReadBundle(path_);
    const bool was_failing = std::exchange(failing_, !text);
    LOG_IF(WARNING, !text && !was_failing) << "the root CA stays as it was: " << text.error();
    if (!text || content() == *text) {
      candidate_ = {};
      return text ? std::nullopt : std::optional(kLookPeriod);
    }
    if (candidate_ != *text) {
      candidate_ = *text;
      candidate_since_ = clock.Now();
    }
    if (clock.Now() - candidate_since_ < kSettlingTime) return kSettlingTime;
    LOG(INFO) << "the root CA has changed in " << path_;
    const MutexLock lock(mutex_);
    content_ = std::exchange(candidate_, {});
    return std::nullopt;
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
      known_(file_ ? file_->content() : KubeconfigCa(settings)) {}

Symbol RootCa::Get() const { return file_ ? file_->content() : known_; }

RootCa::Watch::Watch(std::string path, std::string stamp, Clock& clock, workqueue::WorkQueue& queue)
    : path_(std::move(path)), stamp_(std::move(stamp)), timer_(clock, [this, &clock, &queue] {
        timer_.Set(clock.Now() + kLookPeriod);
        if (const std::string now = StampOf(path_); std::exchange(stamp_, now) != now) {
          queue.Add({});
        }
      }) {
  timer_.Set(clock.Now() + kLookPeriod);
}

std::unique_ptr<RootCa::Watch> RootCa::Start(ControlLoop& loop, const std::stop_token& stop) {
  if (!file_) {
    loop.Start(stop);
    return nullptr;
  }
  // Before the look, so that no change falls between the two.
  const std::string stamp = StampOf(file_->path());
  std::optional<Duration> again = file_->Look(clock_);
  for (int looks = 1; again == kSettlingTime && looks < kMaxLooksAtStart; ++looks) {
    clock_.Sleep(kSettlingTime, stop);
    again = file_->Look(clock_);
  }
  known_ = file_->content();
  loop.Start(stop);
  if (again) loop.queue().AddAfter({}, *again);
  return std::make_unique<Watch>(file_->path(), stamp, clock_, loop.queue());
}

workqueue::Outcome RootCa::Follow(const std::function<void()>& on_change) {
  const std::optional<Duration> again = file_->Look(clock_);
  if (const Symbol now = file_->content(); std::exchange(known_, now) != now) on_change();
  if (again) return workqueue::Revisit{*again};
  return workqueue::Settled{};
}

}  // namespace skiff::controller
