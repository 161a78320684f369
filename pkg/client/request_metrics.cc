#include "pkg/client/request_metrics.h"

namespace skiff::client {
namespace {

std::string CodeLabel(int code) { return code == 0 ? "<error>" : std::to_string(code); }

}  // namespace

RequestMetrics::Series& RequestMetrics::SeriesLocked(std::string_view method) {
  if (const auto found = by_method_.find(method); found != by_method_.end()) return found->second;
  const metrics::Buckets seconds{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60};
  const metrics::Buckets bytes{64,    256,    512,     1024,    4096,    16384,
                               65536, 262144, 1048576, 4194304, 16777216};
  const auto histogram = [&](std::string_view name, std::string_view help,
                             const metrics::Buckets& buckets) {
    return &registry_.GetHistogram({.name = name, .help = help}, buckets,
                                   {{"host", host_}, {"verb", std::string(method)}});
  };
  return by_method_[std::string(method)] = {
             .duration = histogram("rest_client_request_duration_seconds",
                                   "How long requests took.", seconds),
             .wait = histogram("rest_client_rate_limiter_duration_seconds",
                               "How long requests waited for the client's rate limit.", seconds),
             .sent = histogram("rest_client_request_size_bytes", "Sizes of request bodies.", bytes),
             .received =
                 histogram("rest_client_response_size_bytes", "Sizes of reply bodies.", bytes)};
}

void RequestMetrics::CountRequest(std::string_view method, int code) {
  const std::scoped_lock lock(mutex_);
  metrics::Counter*& counter = SeriesLocked(method).requests[code];
  if (counter == nullptr) {
    counter = &registry_.GetCounter(
        {.name = "rest_client_requests_total", .help = "Requests to the API server."},
        {{"code", CodeLabel(code)}, {"host", host_}, {"method", std::string(method)}});
  }
  counter->Increment();
}

void RequestMetrics::CountRetry(std::string_view method, int code) {
  registry_
      .GetCounter({.name = "rest_client_request_retries_total",
                   .help = "Requests that the client sent again."},
                  {{"code", CodeLabel(code)}, {"host", host_}, {"verb", std::string(method)}})
      .Increment();
}

void RequestMetrics::ObserveWait(std::string_view method, Duration wait) {
  const std::scoped_lock lock(mutex_);
  SeriesLocked(method).wait->Observe(ToSeconds(wait));
}

void RequestMetrics::ObserveExchange(std::string_view method, Duration duration, size_t sent,
                                     size_t received) {
  const std::scoped_lock lock(mutex_);
  const Series& series = SeriesLocked(method);
  series.duration->Observe(ToSeconds(duration));
  series.sent->Observe(static_cast<double>(sent));
  series.received->Observe(static_cast<double>(received));
}

}  // namespace skiff::client
