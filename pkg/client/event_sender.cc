#include "pkg/client/event_sender.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "pkg/base/failure_log.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/lru.h"
#include "pkg/base/random.h"
#include "pkg/base/strings.h"
#include "pkg/base/thread_pool.h"
#include "pkg/base/token_bucket.h"

namespace skiff::client {
namespace {

constexpr size_t kQueueLength = 1000;
constexpr size_t kRememberedKeys = 4096;
constexpr size_t kMessagesToCombine = 10;
constexpr Duration kLongestGap = 10min;
// An object may have this many Events at once, and earns one back in each period.
constexpr int kBurst = 25;
constexpr Duration kRefillPeriod = 5min;
constexpr int kTries = 12;
constexpr Duration kRetryPause = 10s;

struct Occurrence {
  Event event;
  Instant at;
  Time wall_time;
};

// The Event object that stands for all repeats of an occurrence.
struct Series {
  std::string name;
  Time first_time;
  int count = 0;
};

bool IsDnsSubdomain(std::string_view name) {
  constexpr size_t kLongestName = 253;
  return name.size() <= kLongestName && std::ranges::all_of(Split(name, '.'), [](auto label) {
           return !label.empty() && label.front() != '-' && label.back() != '-' &&
                  label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") ==
                      std::string_view::npos;
         });
}

// Decides which Event object an occurrence goes into, if any. It remembers keys by their hashes.
class Correlator {
 public:
  // Rewrites the message of an occurrence that is combined with others.
  std::optional<Series> Admit(Occurrence& occurrence) {
    Event& event = occurrence.event;
    const api::ObjectReference& object = event.object;
    const size_t source = HashOf(object.api_version.view(), object.kind.view(), object.ns.view(),
                                 object.name.view(), object.uid.view(), event.type);
    const size_t topic = HashOf(source, event.reason);
    const size_t exact = HashOf(topic, object.field_path.view(), event.message);

    const bool combined = IsOneOfMany(topic, HashOf(event.message), occurrence.at);
    if (combined) event.message.insert(0, "(combined from similar events): ");

    const size_t key = combined ? topic : exact;
    Series* series = series_.Find(key);
    if (series == nullptr) {
      series = &series_.Put(key, {.name = NewName(occurrence), .first_time = occurrence.wall_time});
    }
    ++series->count;

    return TakeAllowance(source, occurrence.at) ? std::optional(*series) : std::nullopt;
  }

 private:
  struct Messages {
    std::vector<size_t> distinct;
    Instant latest;
  };

  bool IsOneOfMany(size_t topic, size_t message, Instant now) {
    messages_.EraseOldestWhile(
        [&](const Messages& each) { return now - each.latest > kLongestGap; });
    Messages* seen = messages_.Find(topic);
    if (seen == nullptr) seen = &messages_.Put(topic, {});
    seen->latest = now;
    if (seen->distinct.size() < kMessagesToCombine &&
        !std::ranges::contains(seen->distinct, message)) {
      seen->distinct.push_back(message);
    }
    return seen->distinct.size() == kMessagesToCombine;
  }

  bool TakeAllowance(size_t source, Instant now) {
    allowances_.EraseOldestWhile([&](const TokenBucket& each) { return each.IsFull(now); });
    TokenBucket* allowance = allowances_.Find(source);
    if (allowance == nullptr) {
      allowance = &allowances_.Put(source, {1 / ToSeconds(kRefillPeriod), kBurst});
    }
    return allowance->TryTake(now);
  }

  std::string NewName(const Occurrence& occurrence) {
    // Two Events within one tick of the clock still get two names.
    last_stamp_ = std::max(last_stamp_ + 1ns, Duration(occurrence.wall_time.time_since_epoch()));
    std::array<char, 16> digits{};
    char* end = std::to_chars(digits.begin(), digits.end(), last_stamp_.count(), 16).ptr;
    const std::string name =
        StrCat(occurrence.event.object.name, '.', std::string_view(digits.begin(), end));
    return IsDnsSubdomain(name) ? name : NewUuid();
  }

  Lru<size_t, Messages> messages_{kRememberedKeys};
  Lru<size_t, Series> series_{kRememberedKeys};
  Lru<size_t, TokenBucket> allowances_{kRememberedKeys};
  Duration last_stamp_{};
};

bool IsTransportFailure(const Status& status) {
  return status.fault() == Fault::kUnreachable || status.fault() == Fault::kBroken ||
         status.fault() == Fault::kTimeout;
}

class EventSender final : public EventRecorder {
 public:
  EventSender(Client& client, std::string component, Clock& clock)
      : client_(client), component_(std::move(component)), clock_(clock) {}
  ~EventSender() override { stop_.request_stop(); }

  void Record(Event event) override {
    if (client_.dry_run()) return;
    const std::scoped_lock lock(mutex_);
    if (queue_.size() >= kQueueLength) return;
    queue_.push_back(
        {.event = std::move(event), .at = clock_.Now(), .wall_time = clock_.WallNow()});
    // Where no thread can start, the next Event tries again.
    sending_ = sending_ || thread_.Start([this] { Run(stop_.get_token()); });
    queued_.notify_one();
  }

 private:
  // Nothing where the thread is to end.
  std::optional<Occurrence> Take(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    queued_.wait_for(lock, stop, kThreadIdleTime, [this] { return !queue_.empty(); });
    sending_ = !queue_.empty() && !stop.stop_requested();
    if (!sending_) return std::nullopt;
    Occurrence next = std::move(queue_.front());
    queue_.pop_front();
    return next;
  }

  void Run(const std::stop_token& stop) {
    while (std::optional<Occurrence> next = Take(stop)) {
      const std::optional<Series> series = correlator_.Admit(*next);
      if (!series) continue;
      Status status = Send(*next, *series, stop);
      for (int tries = 1; tries < kTries && IsTransportFailure(status); ++tries) {
        status = clock_.Sleep(kRetryPause, stop) ? Send(*next, *series, stop) : Cancelled();
      }
      // A conflict means that an earlier try arrived after all.
      if (status.ok() || status.fault() == Fault::kCancelled || status.IsConflict() ||
          status.HasCause("NamespaceTerminating")) {
        continue;
      }
      failures_.Failed(StrCat(component_, ": dropped the Event ", next->event.reason, " of ",
                              next->event.object.name),
                       status);
    }
  }

  Status Send(const Occurrence& occurrence, const Series& series, const std::stop_token& stop) {
    const Event& event = occurrence.event;
    const Symbol ns = event.object.ns.empty() ? "default" : event.object.ns;
    const std::string collection = StrCat("/api/v1/namespaces/", UrlEscape(ns), "/events");
    const auto summary = [&](std::string_view verb) -> WriteSummary {
      return {.verb = verb,
              .resource = "events",
              .object = StrCat(ns, '/', series.name),
              .reason = event.reason};
    };
    Json body = Json::Object({{"count", series.count},
                              {"lastTimestamp", FormatTime(occurrence.wall_time)},
                              {"message", event.message}});
    if (series.count > 1) {
      const Request patch{.method = "PATCH",
                          .path = StrCat(collection, '/', series.name),
                          .content_type = "application/strategic-merge-patch+json",
                          .body = body.text(),
                          .summary = summary("patch")};
      if (Status status = client_.rest().Call(patch, stop).status(); !status.IsNotFound()) {
        return status;
      }
    }
    body.Set("apiVersion", "v1")
        .Set("kind", "Event")
        .Set("metadata", Json::Object({{"name", series.name}, {"namespace", ns}}))
        .Set("involvedObject", api::ToJson(event.object))
        .Set("type", event.type)
        .Set("reason", event.reason)
        .Set("source", Json::Object({{"component", component_}}))
        .Set("reportingComponent", component_)
        .Set("firstTimestamp", FormatTime(series.first_time));
    const Request create{
        .method = "POST", .path = collection, .body = body.text(), .summary = summary("create")};
    return client_.rest().Call(create, stop).status();
  }

  Client& client_;
  const std::string component_;
  Clock& clock_;
  FailureLog failures_{clock_};
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<Occurrence> queue_;
  bool sending_ = false;
  Correlator correlator_;  // The sending thread's.
  std::stop_source stop_;
  ThreadGroup thread_;  // Last, so that it ends before what it uses.
};

}  // namespace

std::unique_ptr<EventRecorder> MakeEventSender(Client& client, std::string component,
                                               Clock& clock) {
  return std::make_unique<EventSender>(client, std::move(component), clock);
}

}  // namespace skiff::client
