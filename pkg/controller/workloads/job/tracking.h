#pragma once

// Removing the tracking finalizer: for a Job's pass, and from pods that no Job will count.

#include "pkg/base/lru.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/workloads/job/pods.h"
#include "pkg/controller/workloads/owners.h"

namespace skiff::controller::job {

using Jobs = workloads::Owners<api::Job, api::Pod>;

enum class Precondition : std::uint8_t { kUid, kVersion };

// Returns the pod without the finalizer, or null where it is gone. Either is recorded, since a pod
// that still looked tracked would be counted again.
Result<PodPtr> LetGo(Jobs& jobs, const PodPtr& pod, Precondition precondition,
                     std::string_view reason, const std::stop_token& stop);

// Lets go of the pods that have no controller, or whose Job is gone or finished. They would
// otherwise terminate for ever, and their namespaces with them.
class Orphans {
 public:
  Orphans(const Context& context, Jobs& jobs, int workers);

  void Start(const std::stop_token& stop) { loop_.Start(stop); }
  // Queues those of its pods that it will never count.
  void QueuePodsOf(const api::Job& job);

 private:
  void OnDeleted(const api::Job& job);
  ControlLoop::Keys KeysOf(const api::Pod& pod) const;
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);
  // Null where it is gone. A Job that the cache merely lacks is read live.
  Result<api::Ptr<api::Job>> FindJob(const Symbol& ns, const api::OwnerReference& owner,
                                     const std::stop_token& stop);

  Jobs& jobs_;
  const cache::Index<api::Pod> by_controller_;
  Mutex mutex_;
  Lru<Symbol, bool> gone_ GUARDED_BY(mutex_){256};  // By UID. It saves a read for each pod.
  ControlLoop loop_;
};

}  // namespace skiff::controller::job
