#pragma once

#include <glog/logging.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/base/file.h"
#include "pkg/base/strings.h"

namespace skiff::server {

// A value made from files, which follows them when they change. Thread-safe.
template <class T>
class Reloaded {
 public:
  // Takes the text of each file.
  using Parser = std::function<Result<T>(const std::vector<std::string>&)>;

  static Result<std::unique_ptr<Reloaded>> Load(std::vector<std::string> paths, Parser parse,
                                                Clock& clock) {
    auto loaded = std::make_unique<Reloaded>(std::move(paths), std::move(parse), clock);
    if (const Result<bool> read = loaded->ReadLocked(); !read) return read.error();
    return loaded;
  }

  Reloaded(std::vector<std::string> paths, Parser parse, Clock& clock)
      : paths_(std::move(paths)), parse_(std::move(parse)), clock_(clock) {}

  // Looks at the files unless it has within `pause`. While they are unusable, as halfway through a
  // rotation, the last good value stays.
  T Get(Duration pause = 1s) {
    const std::scoped_lock lock(mutex_);
    if (clock_.Now() - read_at_ < pause) return value_;
    const Result<bool> changed = ReadLocked();
    LOG_IF(INFO, changed && *changed) << "reloaded " << Join(paths_, " and ");
    LOG_IF(WARNING, !changed && !failing_) << "keeping what was loaded before: " << changed.error();
    failing_ = !changed;
    return value_;
  }

 private:
  // Whether the value has changed.
  Result<bool> ReadLocked() {
    read_at_ = clock_.Now();
    std::vector<std::string> texts;
    for (const std::string& path : paths_) {
      Result<std::string> text = ReadFile(path);
      if (!text) return text.error();
      texts.push_back(std::move(*text));
    }
    if (texts_ == texts) return false;
    Result<T> value = parse_(texts);
    if (!value) return value.error().In(Join(paths_, " and "));
    value_ = std::move(*value);
    texts_ = std::move(texts);
    return true;
  }

  const std::vector<std::string> paths_;
  const Parser parse_;
  Clock& clock_;
  std::mutex mutex_;
  Instant read_at_;
  std::optional<std::vector<std::string>> texts_;
  T value_;
  bool failing_ = false;
};

}  // namespace skiff::server
