#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/clock.h"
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

// Creates a TokenReview or a SubjectAccessReview, and returns it as answered.
inline Result<JsonDocument> SendReview(client::Rest& api, std::string_view api_version,
                                       std::string_view kind, const Json& spec,
                                       const std::stop_token& stop) {
  const Json review = Json::Object({{"apiVersion", api_version}, {"kind", kind}, {"spec", spec}});
  const Result<client::Reply> reply =
      api.Call({.method = "POST",
                .path = StrCat("/apis/", api_version, "/", ToLower(kind), "s"),
                .body = review.text()},
               stop);
  if (!reply) return reply.error().In(kind);
  Result<JsonDocument> answer = JsonDocument::Parse(reply->body);
  if (!answer || !(*answer)["status"].IsObject())
    return Malformed(StrCat(kind, ": the reply has no status"));
  return answer;
}

// Recent answers. It keeps only a digest of each question, so it holds no token. Thread-safe.
template <class Answer>
class ReviewCache {
 public:
  explicit ReviewCache(Clock& clock) : clock_(clock) {}

  std::optional<Answer> Find(std::string_view question) {
    const std::string digest = Sha256(question);
    const std::scoped_lock lock(mutex_);
    const Entry* entry = entries_.Find(digest);
    if (entry == nullptr || clock_.Now() - entry->stored >= entry->lifetime) return std::nullopt;
    return entry->answer;
  }

  void Put(std::string_view question, Answer answer, Duration lifetime) {
    const std::string digest = Sha256(question);
    const std::scoped_lock lock(mutex_);
    entries_.Put(digest,
                 {.answer = std::move(answer), .stored = clock_.Now(), .lifetime = lifetime});
  }

 private:
  static constexpr size_t kCapacity = 1024;

  struct Entry {
    Answer answer;
    Instant stored;
    Duration lifetime;
  };

  Clock& clock_;
  std::mutex mutex_;
  Lru<std::string, Entry> entries_{kCapacity};
};

}  // namespace skiff::server
