#include "pkg/cache/reflector.h"

#include <glog/logging.h>

#include "pkg/base/backoff.h"
#include "pkg/base/random.h"

namespace skiff::cache {

Reflector::Reflector(client::Client& client, Clock& clock, ReflectorOptions options,
                     ReflectorSink& sink)
    : client_(client),
      clock_(clock),
      options_(std::move(options)),
      sink_(sink),
      next_resync_(clock.Now() + options_.resync_period),
      health_{.last_healthy = clock.Now()} {}

void Reflector::Run(const std::stop_token& stop) {
  Backoff backoff;
  Next next{.list = true};
  while (!stop.stop_requested() && !ending_) {
    next = next.list ? List(stop) : Watch(stop);
    ResyncIfDue();
    if (next.back_off && !ending_) clock_.Sleep(backoff.Next(clock_.Now()), stop);
  }
}

Reflector::Next Reflector::List(const std::stop_token& stop) {
  const auto reuse = [this](api::Ptr<api::Object> listed) {
    return sink_.Reuse(std::move(listed));
  };
  Result<client::ObjectList> list = client_.List(
      options_.resource, *options_.type, {.selection = options_.selection, .keep = reuse}, stop);
  if (list && list->resource_version.empty()) list = Malformed("the list has no resourceVersion");
  if (!list) {
    NoteError("list", list.error());
    return {.list = true, .back_off = true};
  }
  if (!version_.empty()) {
    const std::scoped_lock lock(health_mutex_);
    ++health_.relists;
  }
  version_ = list->resource_version;
  NoteHealthy();
  sink_.Replace(std::move(list->items));
  return {};
}

Reflector::Next Reflector::Watch(const std::stop_token& stop) {
  const Duration length = Stretch(options_.shortest_watch, ToSeconds(options_.longest_watch) /
                                                               ToSeconds(options_.shortest_watch));
  const client::WatchOptions watch{.selection = options_.selection,
                                   .resource_version = version_,
                                   .timeout = std::chrono::round<std::chrono::seconds>(length),
                                   .batch_period = options_.type->batch_period};
  const Instant began = clock_.Now();
  const Status status = client_.Watch(
      options_.resource, *options_.type, watch,
      [this](const client::WatchEvent& event) { Apply(event); }, stop);
  const bool futile = version_ == watch.resource_version && clock_.Now() - began < 1s;
  if (!status.ok()) {
    NoteError("watch", status);
  } else if (!futile) {
    NoteHealthy();
  }
  switch (status.fault()) {
    case Fault::kNone:
    case Fault::kBroken:
    case Fault::kTimeout:
      return {.back_off = futile};
    case Fault::kUnreachable:
      return {.back_off = true};
    default:
      return {.list = status.code() != 429, .back_off = true};
  }
}

void Reflector::Apply(const client::WatchEvent& event) {
  if (event.type == api::EventType::kDeleted) {
    sink_.Erase(event.object->meta.key());
  } else if (event.type != api::EventType::kBookmark) {
    sink_.Put(event.object);
  }
  version_ = event.resource_version;
  NoteHealthy();
  ResyncIfDue();
}

void Reflector::ResyncIfDue() {
  if (options_.resync_period <= 0s || clock_.Now() < next_resync_) return;
  sink_.Resync();
  next_resync_ = clock_.Now() + options_.resync_period;
}

ReflectorHealth Reflector::health() const {
  const std::scoped_lock lock(health_mutex_);
  return health_;
}

void Reflector::NoteHealthy() {
  const std::scoped_lock lock(health_mutex_);
  health_.last_healthy = clock_.Now();
  health_.last_error.clear();
}

void Reflector::NoteError(std::string_view step, const Status& error) {
  if (error.fault() == Fault::kCancelled || ending_) return;
  LOG(WARNING) << "cannot " << step << ' ' << options_.resource.Name()
               << ", and will try again: " << error;
  const std::scoped_lock lock(health_mutex_);
  health_.last_error = error.message();
}

}  // namespace skiff::cache
