#include "pkg/workqueue/workers.h"

#include <glog/logging.h>

#include "pkg/base/memory.h"

namespace skiff::workqueue {

bool ProcessNext(WorkQueue& queue, const Reconciler& reconcile, const std::stop_token& stop) {
  const std::optional<Key> key = queue.Get(stop);
  if (!key) return false;
  const Outcome outcome = reconcile(*key, stop);
  if (const auto* retry = std::get_if<Retry>(&outcome)) {
    LOG_IF(WARNING, !retry->cause.ok() && !stop.stop_requested())
        << queue.options().name << ": " << *key << ": " << retry->cause;
    queue.AddRateLimited(*key, retry->max_delay);
  } else {
    queue.Forget(*key);
    if (const auto* revisit = std::get_if<Revisit>(&outcome)) queue.AddAfter(*key, revisit->delay);
  }
  queue.Done(*key);
  return true;
}

Workers::Workers(WorkQueue& queue, int count, Reconciler reconcile, const std::stop_token& stop) {
  std::vector<metrics::Counter*> by_outcome;
  for (const char* outcome : {"settled", "retry", "revisit"}) {  // In the order of Outcome.
    by_outcome.push_back(&queue.metrics().GetCounter(
        {.name = "skiff_reconciles_total",
         .help = "Keys that a controller's workers have processed."},
        {{"controller", queue.options().controller}, {"outcome", outcome}}));
  }
  reconcile_ = [by_outcome, reconcile = std::move(reconcile)](const Key& key,
                                                              const std::stop_token& token) {
    Outcome outcome = reconcile(key, token);
    by_outcome[outcome.index()]->Increment();
    return outcome;
  };
  queue.Open();
  for (int i = 0; i < count; ++i) {
    threads_.emplace_back([this, &queue, stop] {
      TrimThread();
      while (ProcessNext(queue, reconcile_, stop)) {
      }
    });
  }
}

}  // namespace skiff::workqueue
