#include "pkg/client/rest.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "pkg/api/body.h"
#include "pkg/client/request_metrics.h"

namespace skiff::client {
namespace {

constexpr double kQpsForZero = 5;
constexpr size_t kMaxErrorBytes = size_t{1} << 20U;
constexpr int kMaxRetryAfterSeconds = 60;

bool IsWrite(const Request& request) { return request.method != "GET"; }
// It stores nothing, and a dry run needs its answer to know what would follow.
bool IsAccessReview(const Request& request) {
  return request.path == "/apis/authorization.k8s.io/v1/subjectaccessreviews";
}
bool IsSuccess(int code) { return code >= 200 && code < 300; }

}  // namespace

// One try of a request: the gate, the metrics, and an error's body.
class Rest::Attempt {
 public:
  // The arguments must outlive it.
  Attempt(Rest& rest, const Request& request, const ReplyHandler& handler)
      : rest_(rest), request_(request), handler_(handler), began_(rest.clock_.Now()) {}

  HttpRequest ToHttp() {
    const ClientOptions& options = rest_.options_;
    HttpRequest http{.method = request_.method,
                     .path = request_.path,
                     .headers = {{"Accept", request_.accept}, {"User-Agent", options.user_agent}},
                     .body = request_.body,
                     .timeout = request_.timeout.value_or(options.timeout),
                     .long_lived = request_.watch,
                     .linger = request_.linger};
    if (!request_.body.empty()) http.headers.emplace_back("Content-Type", request_.content_type);
    if (IsWrite(request_) && options.gate != nullptr) {
      http.before_send = [this] {
        LeaveGate(/*outcome_known=*/true);  // After a redirect.
        Status admitted = rest_.options_.gate->Enter();
        in_gate_ = admitted.ok();
        return admitted;
      };
    }
    return http;
  }

  ReplyHandler Dispatcher() {
    return {.on_head = [this](const ReplyHead& head) { return ReadHead(head); },
            .on_data = [this](std::string_view data) { return ReadData(data); }};
  }

  // Takes the exchange's result, and gives the request's.
  const Status& Conclude(Status exchanged) {
    status_ = std::move(exchanged);
    const int code = head_.code;
    // A gateway may have passed it on. When etcd times out, the API server answers 504, or 500 with
    // Retry-After.
    LeaveGate(code != 0 && code <= 501 && !(code == 500 && head_.retry_after_seconds));
    RequestMetrics& metrics = *rest_.metrics_;
    if (code == 0 && status_.fault() != Fault::kCancelled) metrics.CountRequest(request_.method, 0);
    if (!request_.watch) {
      metrics.ObserveExchange(request_.method, rest_.clock_.Now() - began_, request_.body.size(),
                              received_);
    }
    // The code of an error counts, even where the rest of its body is left unread.
    if ((status_.ok() || received_ > kMaxErrorBytes) && !IsSuccess(code)) {
      status_ = api::DecodeErrorReply(code, head_.content_type, error_body_);
    }
    // A refusal may quote what was sent, such as a Secret's token.
    const bool may_quote = !request_.body.empty() && status_.fault() == Fault::kApi;
    VLOG(6) << request_.method << ' ' << request_.path << ": "
            << (may_quote ? Status(ApiError{.code = code, .message = "refused"}) : status_);
    if (const WriteSummary& write = request_.summary; status_.ok() && !write.reason.empty()) {
      // A deletion is what someone will ask about. The Lease's renewals would drown all else.
      const bool renewal = write.reason == "renew the Lease";
      LOG_IF(INFO, request_.method == "DELETE" || VLOG_IS_ON(renewal ? 4 : 2))
          << rest_.options_.controller << ": " << write.verb << ' ' << write.resource << ' '
          << write.object << ": " << write.reason;
    }
    return status_;
  }

  std::optional<Duration> RetryDelay() const {
    if (request_.exempt) return std::nullopt;
    if (status_.fault() == Fault::kBroken) {
      // A write may have taken effect, and a watch has to go on from its last event.
      return IsWrite(request_) || request_.watch ? std::nullopt : std::optional<Duration>(1s);
    }
    // Only a 429 says that a write was not stored.
    const bool repeatable = status_.code() == 429 || (status_.code() >= 500 && !IsWrite(request_));
    if (!repeatable || !head_.retry_after_seconds || status_.HasCause("ResourceVersionTooLarge")) {
      return std::nullopt;
    }
    return std::chrono::seconds(std::min(*head_.retry_after_seconds, kMaxRetryAfterSeconds));
  }

  int code() const { return head_.code; }

 private:
  Status ReadHead(const ReplyHead& head) {
    head_ = head;
    rest_.metrics_->CountRequest(request_.method, head.code);
    return IsSuccess(head.code) ? handler_.on_head(head) : Status();
  }

  Status ReadData(std::string_view data) {
    received_ += data.size();
    if (IsSuccess(head_.code)) return handler_.on_data(data);
    error_body_ += data.substr(0, kMaxErrorBytes - error_body_.size());
    return received_ > kMaxErrorBytes ? api::TooLarge() : Status();
  }

  void LeaveGate(bool outcome_known) {
    if (std::exchange(in_gate_, false))
      rest_.options_.gate->Leave(outcome_known, rest_.clock_.Now());
  }

  Rest& rest_;
  const Request& request_;
  const ReplyHandler& handler_;
  const Instant began_;
  bool in_gate_ = false;
  ReplyHead head_;
  size_t received_ = 0;
  std::string error_body_;
  Status status_;
};

class Rest::OpenAttempt final : public OpenRequest {
 public:
  OpenAttempt(Rest& rest, Request request, ReplyHandler handler, const std::function<void()>& wake,
              const std::stop_token& stop)
      : request_(std::move(request)),
        handler_(std::move(handler)),
        attempt_(rest, request_, handler_),
        reply_(rest.transport_->Open(attempt_.ToHttp(), wake, stop)) {
    std::string().swap(request_.accept);  // There is a watch for each CRD.
    if (!reply_) wake();
  }

  std::optional<Status> Drain() override {
    std::optional<Status> result =
        reply_ ? (*reply_)->Drain(attempt_.Dispatcher()) : reply_.error();
    return result ? std::optional(attempt_.Conclude(std::move(*result))) : std::nullopt;
  }
  bool answered() const override { return attempt_.code() != 0; }
  std::optional<Duration> retry_delay() const override { return attempt_.RetryDelay(); }

 private:
  Request request_;
  const ReplyHandler handler_;
  Attempt attempt_;
  Result<std::unique_ptr<ReplyStream>> reply_;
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
  const Status status =
      Stream(request,
             {.on_head =
                  [&](const ReplyHead& head) {
                    reply = {.content_type = head.content_type, .connection = head.connection};
                    return Status();
                  },
              .on_data =
                  [&](std::string_view data) {
                    return reply.body.append(data).size() > api::kMaxObjectBytes ? api::TooLarge()
                                                                                 : Status();
                  }},
             stop);
  if (!status.ok()) return status;
  return reply;
}

Status Rest::Stream(const Request& request, const ReplyHandler& handler,
                    const std::stop_token& stop) {
  if (IsWrite(request) && !IsAccessReview(request) && options_.dry_run != nullptr) {
    options_.dry_run->Report(options_.controller, request.summary);
    return {};
  }
  for (int retries = 0;; ++retries) {
    if (!request.watch && !request.exempt && !WaitForToken(request.method, stop))
      return Cancelled();
    Attempt attempt(*this, request, handler);
    Status status = attempt.Conclude(transport_->Exchange(
        attempt.ToHttp(), attempt.Dispatcher(), IsWrite(request) ? std::stop_token() : stop));
    if (retries > 0) metrics_->CountRetry(request.method, attempt.code());
    const std::optional<Duration> delay = attempt.RetryDelay();
    if (!delay || retries >= options_.retries) return status;
    VLOG(2) << request.method << ' ' << request.path << ": "
            << (IsWrite(request) ? Failed("too many requests") : status) << "; again in "
            << FormatDuration(*delay);
    if (!clock_.Sleep(*delay, stop)) return Cancelled();
    if (request.still_justified && !request.still_justified()) return status;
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

std::unique_ptr<OpenRequest> Rest::Open(const Request& request, ReplyHandler handler,
                                        const std::function<void()>& wake,
                                        const std::stop_token& stop) {
  CHECK(request.watch && !IsWrite(request));
  return std::make_unique<OpenAttempt>(*this, request, std::move(handler), wake, stop);
}

}  // namespace skiff::client
