#include "pkg/server/reviews.h"

#include <algorithm>
#include <array>

namespace skiff::server {
namespace {

constexpr auto kPauses = std::to_array<Duration>({100ms, 400ms});

Result<client::Reply> PostWithRetries(client::Rest& api, client::Request request, Clock& clock,
                                      Duration patience, const std::stop_token& stop) {
  const Instant deadline = clock.Now() + patience;
  request.timeout = patience;
  Result<client::Reply> reply = api.Call(request, stop);
  // A review stores nothing, so it is the one write that is safe to send again.
  for (const Duration pause : kPauses) {
    request.timeout = deadline - clock.Now() - pause;
    if (!IsOutage(reply.status()) || request.timeout < pause || !clock.Sleep(pause, stop)) break;
    reply = api.Call(request, stop);
  }
  return reply;
}

}  // namespace

bool IsOutage(const Status& status) {
  return std::ranges::contains(std::array{Fault::kUnreachable, Fault::kBroken, Fault::kTimeout},
                               status.fault()) ||
         status.code() == 429 || status.code() >= 500;
}

Result<JsonDocument> SendReview(client::Rest& api, const Review& review, Clock& clock,
                                Duration patience, const std::stop_token& stop) {
  const Json body = Json::Object(
      {{"apiVersion", review.api_version}, {"kind", review.kind}, {"spec", review.spec}});
  const Result<client::Reply> reply =
      PostWithRetries(api,
                      {.method = "POST",
                       .path = StrCat("/apis/", review.api_version, "/", ToLower(review.kind), "s"),
                       .body = body.text()},
                      clock, patience, stop);
  if (!reply) {
    // An error of the server may quote what it was sent.
    const Status& error = reply.error();
    const bool quotes = !review.secret.empty() && error.message().contains(review.secret);
    return (quotes ? Status(ApiError{.code = error.code(), .message = "failed"}) : error)
        .In(review.kind);
  }
  Result<JsonDocument> answer = JsonDocument::Parse(reply->body);
  if (!answer || !(*answer)["status"].IsObject()) {
    return Malformed(StrCat(review.kind, ": the reply has no status"));
  }
  return answer;
}

}  // namespace skiff::server
