#pragma once

#include <string>
#include <unordered_map>

#include "pkg/base/mutex.h"
#include "pkg/controller/controller.h"
#include "pkg/controller/storage/operation_buckets.h"

namespace skiff::controller::binder {

// Times one kind of work that external provisioners do, by claim or by volume. Thread-safe.
class Operations {
 public:
  Operations(const Context& context, std::string name)
      : clock_(context.clock), metrics_(context.metrics), name_(std::move(name)) {}

  // Does nothing where it has begun.
  void Begin(const api::ObjectKey& key, const Symbol& plugin) {
    const MutexLock lock(mutex_);
    open_.try_emplace(key, Open{plugin, clock_.Now()});
  }

  // These do nothing unless it has.
  void Finish(const api::ObjectKey& key) {
    const MutexLock lock(mutex_);
    const auto ended = open_.extract(key);
    if (!ended) return;
    metrics_
        .GetHistogram({.name = "volume_operation_total_seconds",
                       .help = "How long a volume took to be provisioned or deleted."},
                      storage::OperationBuckets(), LabelsOf(ended.mapped()))
        .Observe(ToSeconds(clock_.Now() - ended.mapped().since));
  }
  void CountError(const api::ObjectKey& key) {
    const MutexLock lock(mutex_);
    const auto open = open_.find(key);
    if (open == open_.end()) return;
    metrics_
        .GetCounter({.name = "volume_operation_total_errors",
                     .help = "Writes that failed while a volume was provisioned or deleted."},
                    LabelsOf(open->second))
        .Increment();
  }
  void Drop(const api::ObjectKey& key) {
    const MutexLock lock(mutex_);
    open_.erase(key);
  }

 private:
  struct Open {
    Symbol plugin;
    Instant since;
  };

  metrics::Labels LabelsOf(const Open& open) const {
    return {{"plugin_name", open.plugin.str()}, {"operation_name", name_}};
  }

  Clock& clock_;
  metrics::Registry& metrics_;
  const std::string name_;
  Mutex mutex_;
  std::unordered_map<api::ObjectKey, Open> open_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::binder
