#pragma once

// The decisions for a ReplicaSet or a ReplicationController. `pods` are its active ones.

#include <optional>
#include <vector>

#include "pkg/api/replica_set.h"
#include "pkg/controller/workloads/deletion_order.h"

namespace skiff::controller::replicaset {

inline constexpr size_t kMostPodsInAPass = 500;

struct Scaling {
  size_t create = 0;
  size_t remove = 0;
  bool more = false;  // It takes another pass.

  bool operator==(const Scaling&) const = default;
};

Scaling PlanScaling(const api::Replicated& owner, size_t pods);

workloads::Pods ChooseSurplus(workloads::Pods pods, size_t count,
                              const workloads::Crowding& crowding, Time now);

// For the metric: the age of each ready pod of the surplus, in ages of the youngest ready pod.
std::vector<double> DeletionAgeRatios(const workloads::Pods& pods, const workloads::Pods& surplus,
                                      Time now);

struct Failure {
  std::string_view reason;
  std::string message;
};

api::ReplicaStatus PlanStatus(const api::Replicated& owner, const workloads::Pods& pods,
                              const std::optional<Failure>& failure, Time now);

}  // namespace skiff::controller::replicaset
