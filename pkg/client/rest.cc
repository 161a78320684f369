#include "pkg/client/rest.h"

#include <glog/logging.h>

#include <algorithm>

#include "pkg/api/body.h"
#include "pkg/client/request_metrics.h"

namespace skiff::client {
namespace {

constexpr double kQpsForZero = 5;
constexpr size_t kMaxErrorBytes = size_t{1} << 20U;
constexpr int kMaxRetryAfterSeconds = 60;

bool IsWrite(const Request& request) { return request.method != "GET"; }
bool IsSuccess(int code) { return code >= 200 && code < 300; }

std::optional<Duration> RetryDelay(const Request& request, const ReplyHead& head,
                                   const Status& status) {
  if (status.fault() == Fault::kBroken) {
    // A write may have taken effect, and a watch has to go on from its last event.
    return IsWrite(request) || request.watch ? std::nullopt : std::optional<Duration>(1s);
  }
  const bool overloaded = status.code() == 429 || status.code() >= 500;
  if (!overloaded || !head.retry_after_seconds || status.HasCause("ResourceVersionTooLarge")) {
    return std::nullopt;
  }
  return std::chrono::seconds(std::min(*head.retry_after_seconds, kMaxRetryAfterSeconds));
}

}  // namespace

struct Rest::Attempt {
  ReplyHead head;
  Status status;
};

Rest::Rest(std::shared_ptr<Transport> transport, ClientOptions options, Clock& clock,
           metrics::Registry& metrics)
    : transport_(std::move(transport)),
      options_(std::move(options)),
      clock_(clock),
      metrics_(std::make_unique<RequestMetrics>(metrics, transport_->host())),
      bucket_(options_.qps == 0 ? kQpsForZero : options_.qps, options_.burst) {}

Rest::~Rest() = default;

Result<Reply> Rest::Call(const Request& request, const std::stop_token& stop) {
  Reply reply{.held_back = true};
  const Status status = Stream(request,
                               {.on_head =
                                    [&](const ReplyHead& head) {
                                      reply = {.content_type = head.content_type};
                                      return Status();
                                    },
                                .on_data =
                                    [&](std::string_view data) {
                                      return reply.body.append(data).size() > api::kMaxObjectBytes
                                                 ? api::TooLarge()
                                                 : Status();
                                    }},
                               stop);
  if (!status.ok()) return status;
  return reply;
}

Status Rest::Stream(const Request& request, const ReplyHandler& handler,
                    const std::stop_token& stop) {
  if (IsWrite(request) && options_.dry_run != nullptr) {
    options_.dry_run->Report(options_.controller, request.summary);
    return {};
  }
  for (int retries = 0;; ++retries) {
    if (!request.watch && !WaitForToken(request.method, stop)) return Cancelled();
    const Attempt attempt = Try(request, handler, stop);
    if (retries > 0) metrics_->CountRetry(request.method, attempt.head.code);
    const std::optional<Duration> delay = RetryDelay(request, attempt.head, attempt.status);
    if (!delay || retries >= options_.retries) return attempt.status;
    VLOG(2) << request.method << ' ' << request.path << ": " << attempt.status << "; again in "
            << FormatDuration(*delay);
    if (!clock_.Sleep(*delay, stop)) return Cancelled();
  }
}

bool Rest::WaitForToken(std::string_view method, const std::stop_token& stop) {
  Duration wait{};
  if (options_.qps >= 0) {
    const std::scoped_lock lock(bucket_mutex_);
    wait = bucket_.Reserve(clock_.Now());
  }
  metrics_->ObserveWait(method, wait);
  if (clock_.Sleep(wait, stop)) return true;
  // Otherwise callers who give up would leave a debt that grows without bound.
  const std::scoped_lock lock(bucket_mutex_);
  bucket_.Refund();
  return false;
}

Rest::Attempt Rest::Try(const Request& request, const ReplyHandler& handler,
                        const std::stop_token& stop) {
  HttpRequest http{.method = request.method,
                   .path = request.path,
                   .headers = {{"Accept", request.accept}, {"User-Agent", options_.user_agent}},
                   .body = request.body,
                   .timeout = request.timeout.value_or(options_.timeout),
                   .long_lived = request.watch,
                   .linger = request.linger};
  if (!request.body.empty()) http.headers.emplace_back("Content-Type", request.content_type);
  bool in_gate = false;
  if (IsWrite(request) && options_.gate != nullptr) {
    http.before_send = [&] {
      Status admitted = options_.gate->Enter();
      in_gate = admitted.ok();
      return admitted;
    };
  }

  Attempt attempt;
  std::string error_body;
  size_t received = 0;
  const ReplyHandler dispatch{.on_head =
                                  [&](const ReplyHead& head) {
                                    attempt.head = head;
                                    metrics_->CountRequest(request.method, head.code);
                                    return IsSuccess(head.code) ? handler.on_head(head) : Status();
                                  },
                              .on_data =
                                  [&](std::string_view data) {
                                    received += data.size();
                                    if (IsSuccess(attempt.head.code)) return handler.on_data(data);
                                    if (received > kMaxErrorBytes) return api::TooLarge();
                                    error_body += data;
                                    return Status();
                                  }};
  const Instant began = clock_.Now();
  attempt.status =
      transport_->Exchange(http, dispatch, IsWrite(request) ? std::stop_token() : stop);

  const int code = attempt.head.code;
  if (in_gate) options_.gate->Leave(code != 0 && code != 504, clock_.Now());
  if (code == 0 && attempt.status.fault() != Fault::kCancelled)
    metrics_->CountRequest(request.method, 0);
  if (!request.watch)
    metrics_->ObserveExchange(request.method, clock_.Now() - began, request.body.size(), received);
  // The code of an error counts, even where the rest of its body is left unread.
  if ((attempt.status.ok() || received > kMaxErrorBytes) && !IsSuccess(code)) {
    attempt.status = api::DecodeErrorReply(code, attempt.head.content_type, error_body);
  }
  VLOG(6) << request.method << ' ' << request.path << ": " << attempt.status;
  if (const WriteSummary& write = request.summary; attempt.status.ok() && !write.reason.empty()) {
    VLOG(2) << options_.controller << ": " << write.verb << ' ' << write.resource << ' '
            << write.object << ": " << write.reason;
  }
  return attempt;
}

}  // namespace skiff::client
