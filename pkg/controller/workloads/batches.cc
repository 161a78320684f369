#include "pkg/controller/workloads/batches.h"

#include <algorithm>
#include <mutex>

#include "pkg/base/parallel.h"

namespace skiff::controller::workloads {
namespace {

// Each takes a thread and a connection while it lasts.
constexpr size_t kRequestsAtOnce = 8;

int Severity(const Status& status) {
  if (status.ok()) return 0;
  if (IsNamespaceTerminating(status)) return 1;
  const bool mild =
      status.IsConflict() || status.IsNotFound() || status.fault() == Fault::kCancelled;
  return mild ? 2 : 3;
}

}  // namespace

Status SendAll(size_t count, const Send& send, const std::stop_token& stop) {
  std::mutex mutex;
  Status worst;
  ForEachInParallel(count, kRequestsAtOnce, [&](size_t index) {
    Status status = stop.stop_requested() ? Cancelled() : send(index);
    const std::scoped_lock lock(mutex);
    if (Severity(status) > Severity(worst)) worst = std::move(status);
  });
  return worst;
}

Status SendWithSlowStart(size_t count, const Send& send, const std::stop_token& stop) {
  Status status;
  for (size_t sent = 0, batch = 1; sent < count && status.ok(); sent += batch, batch *= 2) {
    status = SendAll(
        std::min(batch, count - sent), [&](size_t index) { return send(sent + index); }, stop);
  }
  return status;
}

}  // namespace skiff::controller::workloads
