#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "pkg/base/time.h"
#include "pkg/metrics/registry.h"

namespace skiff::client {

// The rest_client_* families. `code` is 0 where no reply came. Thread-safe.
class RequestMetrics {
 public:
  RequestMetrics(metrics::Registry& registry, std::string host)
      : registry_(registry), host_(std::move(host)) {}

  void CountRequest(std::string_view method, int code);
  void CountRetry(std::string_view method, int code);
  void ObserveWait(std::string_view method, Duration wait);
  void ObserveExchange(std::string_view method, Duration duration, size_t sent, size_t received);

 private:
  // Finding a series in the registry costs more than a request should spend on metrics.
  struct Series {
    metrics::Histogram* duration = nullptr;
    metrics::Histogram* wait = nullptr;
    metrics::Histogram* sent = nullptr;
    metrics::Histogram* received = nullptr;
    std::map<int, metrics::Counter*> requests;
  };
  Series& SeriesLocked(std::string_view method);

  metrics::Registry& registry_;
  const std::string host_;
  std::mutex mutex_;
  std::map<std::string, Series, std::less<>> by_method_;
};

}  // namespace skiff::client
