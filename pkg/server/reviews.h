#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/base/failure_log.h"
#include "pkg/base/json_reader.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/lru.h"
#include "pkg/base/strings.h"
#include "pkg/client/rest.h"
#include "pkg/server/certificates.h"

// What authentication and authorisation share.
namespace skiff::server {

struct User {
  std::string name;
  std::string uid;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;

  bool operator==(const User&) const = default;
};

// A TokenReview or a SubjectAccessReview.
struct Review {
  std::string_view api_version;
  std::string_view kind;
  Json spec = nullptr;
  std::string_view secret;  // No error quotes it.
};

// Whether the API server is out of reach or out of order, which is not the same as refusing.
bool IsOutage(const Status& status);

// Returns the review as answered. In an outage it tries up to three times within `patience`.
Result<JsonDocument> SendReview(client::Rest& api, const Review& review, Clock& clock,
                                Duration patience, const std::stop_token& stop);

// Asks the API server, and remembers its verdicts. It keeps only a digest of each question, so it
// holds no token. Thread-safe.
template <class Verdict>
class Reviewer {
 public:
  struct Reading {
    Verdict verdict;
    Duration fresh_for{};
  };

  explicit Reviewer(Clock& clock) : clock_(clock), outage_(clock) {}

  // `read` gets the status of the answered review. In an outage, a recent verdict stands: that is
  // when the metrics are needed.
  Result<Verdict> Ask(client::Rest& api, const Review& review,
                      const std::function<Reading(JsonView)>& read, const std::stop_token& stop) {
    const std::string digest = Sha256(review.spec.text());
    const std::optional<Entry> known = Find(digest);
    const auto younger_than = [&](const std::optional<Entry>& entry, Duration age) {
      return entry && clock_.SinceBoot() - entry->stored < age;
    };
    if (known && younger_than(known, known->reading.fresh_for)) return known->reading.verdict;

    const Result<JsonDocument> answer = SendReview(
        api, review, clock_, younger_than(known, kStandsFor) ? kShortPatience : kPatience, stop);
    if (answer) {
      outage_.Recovered(StrCat(review.kind, "s are answered again"));
      const Entry entry{.reading = read((*answer)["status"]), .stored = clock_.SinceBoot()};
      const std::scoped_lock lock(mutex_);
      return entries_.Put(digest, entry).reading.verdict;
    }
    // Another request may have brought a newer one meanwhile.
    const std::optional<Entry> last = Find(digest);
    if (!IsOutage(answer.error()) || !younger_than(last, kStandsFor)) return answer.error();
    outage_.Failed("the secure port lets an earlier verdict stand", answer.error());
    return last->reading.verdict;
  }

 private:
  static constexpr size_t kCapacity = 1024;
  static constexpr Duration kStandsFor = 5min;
  // Prometheus gives a scrape 10 s. Both reviews fit into that, and where a verdict can stand, so
  // does the reply.
  static constexpr Duration kPatience = 5s;
  static constexpr Duration kShortPatience = 2s;

  struct Entry {
    Reading reading;
    Duration stored{};  // Since boot: a verdict also ages while the machine sleeps.
  };

  std::optional<Entry> Find(const std::string& digest) {
    const std::scoped_lock lock(mutex_);
    const Entry* entry = entries_.Find(digest);
    return entry == nullptr ? std::nullopt : std::optional(*entry);
  }

  Clock& clock_;
  FailureLog outage_;
  std::mutex mutex_;
  Lru<std::string, Entry> entries_{kCapacity};
};

}  // namespace skiff::server
