#include "pkg/controller/workloads/cronjob/zone.h"

#include <glog/logging.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <stdexcept>

#include "pkg/base/strings.h"
#include "pkg/base/time.h"

namespace skiff::controller::cronjob {
namespace {

// The host's data, or else the package's copy beside the program. Empty where there is neither.
const std::string& DataFolder() {
  static const std::string kFolder = [] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::string_view program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    for (const std::string& folder :
         {std::string("/usr/share/zoneinfo"),
          StrCat(program.substr(0, program.rfind('/') + 1), "zoneinfo")}) {
      if (access(StrCat(folder, "/tzdata.zi").c_str(), R_OK) == 0) return folder;
    }
    return std::string();
  }();
  return kFolder;
}

const std::chrono::tzdb& Data() {
  static const std::chrono::tzdb& data = []() -> const std::chrono::tzdb& {
    const std::chrono::tzdb& loaded = std::chrono::get_tzdb();
    LOG(INFO) << "time zones: version " << loaded.version << ", from "
              << (DataFolder().empty() ? "the C++ library" : DataFolder());
    return loaded;
  }();
  return data;
}

std::chrono::seconds LocalOffset(Second time) {
  const std::time_t count = time.time_since_epoch().count();
  std::tm fields{};
  return std::chrono::seconds(localtime_r(&count, &fields) != nullptr ? fields.tm_gmtoff : 0);
}

// The C library does not say when the clocks change, but they never do so twice in a day.
Zone::Span LocalSpanFrom(Second time) {
  Zone::Span span{.offset = LocalOffset(time), .end = time + 24h};
  if (LocalOffset(span.end) == span.offset) return span;
  while (span.end - time > 1s) {
    const Second middle = time + (span.end - time) / 2;
    (LocalOffset(middle) == span.offset ? time : span.end) = middle;
  }
  return span;
}

}  // namespace

std::optional<Zone> Zone::Named(std::string_view name) {
  constexpr std::string_view kPosix = "posix/";
  if (name.starts_with(kPosix)) name.remove_prefix(kPosix.size());
  Zone zone;
  if (name.empty() || name == "UTC" || name == "Etc/UTC") return zone;
  try {
    zone.named_ = Data().locate_zone(name);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  return zone;
}

Zone Zone::OfProcess() {
  const char* variable = std::getenv("TZ");
  std::string_view name = variable != nullptr ? variable : "/etc/localtime";
  if (name.starts_with(':')) name.remove_prefix(1);
  if (!name.starts_with('/')) return Named(name).value_or(Zone());
  Zone zone;
  zone.from_file_ = true;
  return zone;
}

Zone::Span Zone::SpanFrom(Second time) const {
  if (from_file_) return LocalSpanFrom(time);
  if (named_ == nullptr) return {.end = Second::max()};
  const std::chrono::sys_info info = named_->get_info(time);
  return {.offset = info.offset, .end = std::max(info.end, time + 1s)};
}

std::string Zone::Format(Second time) const {
  const auto offset = std::chrono::duration_cast<std::chrono::minutes>(SpanFrom(time).offset);
  std::string text = FormatTime(time + offset);
  if (offset == 0min) return text;
  text.back() = offset < 0min ? '-' : '+';
  const auto minutes = std::abs(offset.count());
  return StrCat(text, minutes / 600, minutes / 60 % 10, ':', minutes % 60 / 10, minutes % 10);
}

}  // namespace skiff::controller::cronjob

// libstdc++ asks this where the zone data is. With null it takes its own copy, which is older.
// NOLINTBEGIN(readability-identifier-naming)
namespace __gnu_cxx {
const char* zoneinfo_dir_override() {
  const std::string& folder = skiff::controller::cronjob::DataFolder();
  return folder.empty() ? nullptr : folder.c_str();
}
}  // namespace __gnu_cxx
// NOLINTEND(readability-identifier-naming)
