#pragma once

#include <functional>
#include <optional>

#include "pkg/api/apps/stateful_set.h"
#include "pkg/api/deployment.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/policy/disruption/plan.h"
#include "pkg/controller/policy/served_resources.h"

namespace skiff::controller::disruption {

struct TotalScale {
  std::int64_t replicas = 0;
  bool met_unmanaged = false;  // A pod has no controller.
  bool read_live = false;      // No watch will tell when it changes.
};

// Adds up how many pods the controllers of some pods should have. Thread-safe.
class ScaleFinder {
 public:
  explicit ScaleFinder(Context& context);

  // A change that may alter a total queues the keys for its namespace.
  void Feed(ControlLoop& loop, const std::function<ControlLoop::Keys(const api::Object&)>& keys_of);

  Result<TotalScale> Sum(const Pods& pods, const std::stop_token& stop);

 private:
  struct Share {
    Symbol uid;  // Of the object that counts.
    std::int32_t replicas = 0;
  };

  std::optional<Share> FindCached(const api::Pod& pod) const;
  Result<Share> ReadLive(const api::Pod& pod, const std::stop_token& stop);

  client::Client& client_;
  policy::ServedResources served_;
  const cache::Lister<api::Deployment> deployments_;
  const cache::Lister<api::ReplicaSet> replica_sets_;
  const cache::Lister<api::StatefulSet> stateful_sets_;
  const cache::Lister<api::ReplicationController> replication_controllers_;
};

}  // namespace skiff::controller::disruption
