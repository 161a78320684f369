#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "pkg/base/lru.h"
#include "pkg/metrics/registry.h"

namespace skiff::client {

// A write in words. The same words for the same `uid` mean the same write.
struct WriteSummary {
  std::string_view verb;  // create, update, patch or delete
  std::string resource;   // "pods", "pods/status"
  std::string object;     // "namespace/name"
  std::string_view uid;   // Of a delete, so that a namesake's is told apart.
  std::string_view reason;
};

// Reports the writes that a dry run holds back, each once. Thread-safe.
class DryRun {
 public:
  explicit DryRun(metrics::Registry& metrics) : metrics_(metrics) {}

  void Report(std::string_view controller, const WriteSummary& write);

 private:
  static constexpr size_t kRemembered = 200'000;

  metrics::Registry& metrics_;
  std::mutex mutex_;
  Lru<size_t, bool> reported_{kRemembered};
};

}  // namespace skiff::client
