#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/services/membership.h"
#include "pkg/controller/services/selector_index.h"

namespace skiff::controller::services {

inline constexpr std::string_view kTriggerTimeAnnotation =
    "endpoints.kubernetes.io/last-change-trigger-time";

// Sets that annotation, or removes it.
api::StringMap WithTriggerTime(const api::StringMap& annotations, std::optional<Time> time);

// Works out when the change behind a sync of one Service happened.
class TriggerTimes {
 public:
  // At first the Service's creation. Later the earliest time that is news since the last call.
  std::optional<Time> Advance(const api::Service& service, const Pods& selected);

 private:
  struct Transition {
    Symbol pod;
    Time time;
  };

  std::optional<Time> created_;
  std::vector<Transition> transitions_;  // Sorted by the address of the name.
};

// Whether the Services that select a pod before and after must be synced.
bool ChangesEndpoint(const api::Pod& before, const api::Pod& after);

// The input side of the Endpoints and slice controllers: queues a Service when it or one of its
// pods changes, and finds its pods. Thread-safe, given that a key has one sync at a time.
class ServiceTracker {
 public:
  ServiceTracker(Context& context, Duration batch_period);
  // Call it once, before the informers start.
  void Feed(ControlLoop& loop);

  const cache::Lister<api::Service>& services() const { return services_; }
  const cache::Lister<api::Pod>& pods() const { return pods_; }

  void QueueSelecting(const api::Pod& pod);

  struct SelectedPods {
    Pods pods;  // In no particular order.
    std::optional<Time> trigger_time;
  };
  // Once for each sync. Warns of a pod whose address cannot be listed.
  // REQUIRES: SelectsPods(service).
  SelectedPods Select(const api::Service& service);

  // A large Service rests after a write, so that a rolling update costs one write for several
  // changes. The first change after a quiet spell never waits.
  void RestAfterWrite(const api::ObjectKey& key, size_t pods);
  std::optional<Duration> RestLeft(const api::ObjectKey& key);

  // The Service is gone.
  void Forget(const api::ObjectKey& key);

 private:
  struct State {
    TriggerTimes trigger_times;
    Instant rests_until;
    std::vector<Symbol> left_out;  // The UIDs of the pods whose address was reported.
  };

  void OnPod(const api::Pod* before, const api::Pod* after);
  void QueueBatched(const api::ObjectKey& key);
  void ReportUnusableIps(const api::Service& service, const Pods& selected, State& state);
  State& StateOf(const api::ObjectKey& key);

  Clock& clock_;
  client::EventRecorder& events_;
  workqueue::WorkQueue* queue_ = nullptr;
  const Duration batch_period_;
  const cache::Lister<api::Service> services_;
  const cache::Lister<api::Pod> pods_;
  const cache::Index<api::Pod> pods_by_label_;
  SelectorIndex selectors_;

  Mutex mutex_;  // Guards the map. A State belongs to the sync of its key.
  std::unordered_map<api::ObjectKey, State> states_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::services
