#include "pkg/workqueue/workers.h"

#include <glog/logging.h>

#include "pkg/base/failure_log.h"
#include "pkg/base/strings.h"

namespace skiff::workqueue {
namespace {

void Log(const std::string& work, const Status& cause) {
  // Every key meets an outage, and none is to blame.
  static FailureLog& outages = *new FailureLog;
  if (cause.fault() == Fault::kUnreachable) {
    outages.Failed(work, cause);
  } else {
    LOG_IF(WARNING, !cause.ok()) << work << ": " << cause;
  }
}

void Process(WorkQueue& queue, const Key& key, const Reconciler& reconcile,
             const std::stop_token& stop) {
  const Outcome outcome = reconcile(key, stop);
  if (const auto* retry = std::get_if<Retry>(&outcome)) {
    if (!stop.stop_requested())
      Log(StrCat(queue.options().name, ": ", key.ToString()), retry->cause);
    queue.AddRateLimited(key, retry->max_delay);
  } else {
    queue.Forget(key);
    if (const auto* revisit = std::get_if<Revisit>(&outcome)) queue.AddAfter(key, revisit->delay);
  }
  queue.Done(key);
}

}  // namespace

bool ProcessNext(WorkQueue& queue, const Reconciler& reconcile, const std::stop_token& stop) {
  const std::optional<Key> key = queue.Get(stop);
  if (key) Process(queue, *key, reconcile, stop);
  return key.has_value();
}

Workers::Workers(WorkQueue& queue, int count, Reconciler reconcile, const std::stop_token& stop)
    : queue_(queue), stop_(stop), crew_{.limit = count} {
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
  crew_.start_worker = [this] {
    return !stop_.stop_requested() && threads_.Start([this] { Work(); });
  };
  queue.Open();
  queue.AddCrew(crew_);
}

Workers::~Workers() { queue_.RemoveCrew(crew_, stop_); }

void Workers::Work() {
  while (const std::optional<Key> key = queue_.GetOrLeave(crew_, stop_)) {
    Process(queue_, *key, reconcile_, stop_);
  }
}

}  // namespace skiff::workqueue
