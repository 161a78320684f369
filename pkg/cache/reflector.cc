#include "pkg/cache/reflector.h"

#include <glog/logging.h>

#include <utility>

#include "pkg/base/doorbell.h"
#include "pkg/base/random.h"
#include "pkg/base/strings.h"

namespace skiff::cache {
namespace {

using Source = client::Client::Source;

// The shortest watch that the API server ends with a bookmark, which a quiet one needs to move on.
constexpr std::chrono::seconds kCatchUpWatch = 3s;
constexpr Duration kShortestUsefulWatch = 1s;
// A server that has been away for longer may have been restored, and be past our version again.
constexpr int kMaxUnansweredWatches = 1;

bool IsNetworkFault(const Status& status) {
  return status.fault() == Fault::kUnreachable || status.fault() == Fault::kBroken ||
         status.fault() == Fault::kTimeout;
}

}  // namespace

std::string ReflectorOptions::Name() const {
  std::string part;
  for (const std::string_view term :
       {std::string_view(selection.ns), std::string_view(selection.labels),
        std::string_view(selection.fields)}) {
    if (!term.empty()) part += StrCat(part.empty() ? '[' : ',', term);
  }
  return StrCat(resource.Name(), part, part.empty() ? "" : "]");
}

Reflector::Reflector(client::Client& client, Clock& clock, ReflectorOptions options,
                     ReflectorSink& sink)
    : client_(client),
      clock_(clock),
      options_(std::move(options)),
      sink_(sink),
      next_resync_(clock.Now() + options_.resync_period),
      failures_(clock),
      health_{.last_healthy = clock.Now()} {}

void Reflector::Run(const std::stop_token& stop) {
  Doorbell bell;
  wake_ = [&bell] { bell.Ring(); };
  const std::stop_callback on_stop(stop, wake_);
  for (Turn turn = Advance(stop); turn.then != Turn::Then::kEnd; turn = Advance(stop)) {
    if (turn.then == Turn::Then::kFetch) {
      Fetch(stop);
    } else if (watch_) {
      bell.Wait(clock_, turn.until);
    } else {
      clock_.Sleep(turn.until - clock_.Now(), stop);
    }
  }
}

Reflector::Turn Reflector::Advance(const std::stop_token& stop) {
  if (stop.stop_requested()) {
    watch_.reset();
    return {.then = Turn::Then::kEnd};
  }
  if (watch_) {
    if (const std::optional<Status> result = watch_->Drain()) EndWatch(*result);
  }
  if (ending_) return {.then = watch_ ? Turn::Then::kWait : Turn::Then::kEnd};

  const Instant now = clock_.Now();
  const bool missed_goal = goal_ && (!watch_ || now >= goal_->deadline);
  must_list_ = must_list_ || missed_goal;
  if (missed_goal || demanded_ > attended_) return {.then = Turn::Then::kFetch};
  if (!watch_) {
    if (now < resume_at_) return {.until = resume_at_};
    if (must_list_ || must_check_) return {.then = Turn::Then::kFetch};
    OpenWatch(stop);
  }
  if (!watch_) return {.until = resume_at_};
  return {.until = goal_ ? goal_->deadline : Instant::max()};
}

void Reflector::Fetch(const std::stop_token& stop) {
  attended_ = demanded_;
  goal_.reset();
  const bool must_check = std::exchange(must_check_, false);
  if (!must_list_ && attended_ > proved_) {
    must_list_ =
        !ordered_ || version_.empty() || !CheckForRestore(stop).ok() || !SetGoal(stop).ok();
  } else if (!must_list_ && must_check) {
    // Where this fails, the next silent watch brings another try.
    static_cast<void>(CheckForRestore(stop));
  }
  if (must_list_ && !ending_) List(stop);
}

void Reflector::List(const std::stop_token& stop) {
  watch_.reset();
  std::string sign;
  const bool compares = LooksForRestores() && !version_.empty();
  const auto reuse = [&](const api::Ptr<api::Object>& listed) {
    // We have seen every change up to our version, so we would hold this state of it.
    if (compares && sign.empty() && !api::IsLaterVersion(listed->meta.resource_version, version_) &&
        !holds_(listed->meta)) {
      sign = StrCat(listed->meta.key().ToString(), " is back at the version ",
                    listed->meta.resource_version);
    }
    return sink_.Reuse(listed);
  };
  Result<client::ObjectList> list = client_.List(
      options_.resource, *options_.type, {.selection = options_.selection, .keep = reuse}, stop);
  if (list && list->resource_version.empty() && !options_.type->metadata_only) {
    list = Malformed("the list has no resourceVersion");
  }
  if (!list) {
    NoteError("list", list.error());
    BackOff();
    return;
  }
  if (compares && api::IsLaterVersion(version_, list->resource_version)) {
    sign = StrCat("the version went back from ", version_, " to ", list->resource_version);
  }
  if (!sign.empty()) {
    NoteRestore(sign);
    return;
  }
  if (std::exchange(has_listed_, true)) {
    const std::scoped_lock lock(health_mutex_);
    ++health_.relists;
  }
  version_ = list->resource_version;
  must_list_ = false;
  unanswered_watches_ = 0;
  resume_at_ = {};
  NoteHealthy();
  sink_.Replace(std::move(list->items));
  NoteProved();
}

// A watch from the future stays open and silent. The read also brings the server's cache up to
// date, where its etcd can report progress.
Status Reflector::CheckForRestore(const std::stop_token& stop) {
  const Result<std::string> stored =
      client_.ReadVersion(options_.resource, options_.selection.ns, Source::kStorage, stop);
  if (!stored || !api::IsLaterVersion(version_, *stored)) return stored.status();
  const std::string sign = StrCat("the version went back from ", version_, " to ", *stored);
  if (LooksForRestores()) NoteRestore(sign);
  return Failed(sign);
}

// A quiet watch never reaches the version of the storage, but it does that of the server's cache.
Status Reflector::SetGoal(const std::stop_token& stop) {
  const Result<std::string> cached =
      client_.ReadVersion(options_.resource, options_.selection.ns, Source::kServerCache, stop);
  if (!cached) return cached.error();
  goal_ = {.version = *cached, .deadline = clock_.Now() + kCatchUpWatch};
  CheckGoal();
  // The open watch may be stalled. A new one begins with all that we lack.
  if (goal_) OpenWatch(stop);
  return {};
}

void Reflector::OpenWatch(const std::stop_token& stop) {
  const Duration length = Stretch(options_.shortest_watch, ToSeconds(options_.longest_watch) /
                                                               ToSeconds(options_.shortest_watch));
  watch_.reset();
  watch_began_ = clock_.Now();
  watch_progressed_ = false;
  auto opened = client_.OpenWatch(
      options_.resource, *options_.type,
      {.selection = options_.selection,
       .resource_version = version_,
       .timeout = goal_ ? kCatchUpWatch : std::chrono::round<std::chrono::seconds>(length),
       .batch_period = options_.type->batch_period},
      [this](const client::WatchEvent& event) { Apply(event); }, wake_, stop);
  if (opened) {
    watch_ = std::move(*opened);
    return;
  }
  NoteError("watch", opened.error());
  BackOff();
}

void Reflector::EndWatch(const Status& result) {
  const bool answered = watch_->answered();
  const std::optional<Duration> retry_delay = watch_->retry_delay();
  watch_.reset();
  ResyncIfDue();
  if (retry_delay && deferred_watches_++ < client_.rest().options().retries) {
    resume_at_ = clock_.Now() + *retry_delay;
    return;
  }
  deferred_watches_ = 0;
  unanswered_watches_ = answered ? 0 : unanswered_watches_ + 1;

  const bool futile = !watch_progressed_ && clock_.Now() - watch_began_ < kShortestUsefulWatch;
  // Load balancers cut quiet connections, and that loses nothing.
  const bool cut = answered && result.fault() == Fault::kBroken;
  if ((result.ok() || cut) && !futile) {
    NoteHealthy();
    failures_.Recovered(options_.resource.Name() + " are watched again");
  } else if (!result.ok()) {
    NoteError("watch", result);
  }
  const bool refused = !result.ok() && !IsNetworkFault(result);
  must_list_ = (refused && result.code() != 429) || version_.empty() ||
               unanswered_watches_ > kMaxUnansweredWatches;
  must_check_ = LooksForRestores() && !watch_progressed_;
  if (futile || refused || version_.empty() || result.fault() == Fault::kUnreachable) BackOff();
}

void Reflector::Apply(const client::WatchEvent& event) {
  if (event.type == api::EventType::kDeleted) {
    sink_.Erase(event.object->meta.key());
  } else if (event.type != api::EventType::kBookmark) {
    sink_.Put(event.object);
  }
  // After a list without a version, deletions may have been missed: only a list mends that.
  if (!version_.empty() && event.resource_version != version_) {
    version_ = event.resource_version;
    watch_progressed_ = true;
  }
  NoteHealthy();
  CheckGoal();
  ResyncIfDue();
}

void Reflector::CheckGoal() {
  if (!goal_ || api::IsLaterVersion(goal_->version, version_)) return;
  goal_.reset();
  NoteProved();
}

void Reflector::BackOff() { resume_at_ = clock_.Now() + backoff_.Next(clock_.Now()); }

void Reflector::ResyncIfDue() {
  if (options_.resync_period <= 0s || clock_.Now() < next_resync_) return;
  sink_.Resync();
  next_resync_ = clock_.Now() + options_.resync_period;
}

ReflectorHealth Reflector::health() const {
  const std::scoped_lock lock(health_mutex_);
  return health_;
}

void Reflector::NoteRestore(const std::string& sign) {
  ending_ = true;
  watch_.reset();
  options_.on_restore(StrCat(options_.resource.Name(), ": ", sign));
}

void Reflector::NoteProved() {
  proved_ = attended_;
  if (proved_ == demanded_) on_proved_();
}

void Reflector::NoteHealthy() {
  const std::scoped_lock lock(health_mutex_);
  health_.last_healthy = clock_.Now();
  health_.unserved = false;
  if (health_.last_error.empty()) return;
  health_.last_error.clear();
  options_.outages->Recovered("the API server answers again");
}

void Reflector::NoteError(std::string_view step, const Status& error) {
  if (error.fault() == Fault::kCancelled || ending_) return;
  const bool unserved = optional_ && !has_listed_ && error.code() == 404;
  if (!unserved) {
    (error.fault() == Fault::kUnreachable ? *options_.outages : failures_)
        .Failed(StrCat("cannot ", step, ' ', options_.Name(), ", and will try again"), error);
  }
  const std::scoped_lock lock(health_mutex_);
  LOG_IF(INFO, unserved && !health_.unserved)
      << "this server has no " << options_.resource.Name() << " at " << options_.resource.version;
  health_.unserved = unserved;
  health_.last_error = error.message();
}

}  // namespace skiff::cache
