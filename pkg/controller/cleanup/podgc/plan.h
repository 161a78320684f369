#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/api/pod.h"
#include "pkg/client/client.h"

namespace skiff::controller::podgc {

using Pods = std::vector<api::Ptr<api::Pod>>;
using PodsByNode = std::map<Symbol, Pods>;

struct Rule {
  std::string_view name;    // In metrics.
  std::string_view reason;  // In the log.
  bool node_is_gone = false;
};
inline constexpr Rule kTerminated{.name = "terminated",
                                  .reason = "there are more terminated pods than the threshold"};
inline constexpr Rule kExpired{.name = "expired",
                               .reason = "it finished longer ago than --terminated-pod-ttl"};
inline constexpr Rule kOutOfService{.name = "out-of-service",
                                    .reason = "it is terminating on a node that is out of service"};
inline constexpr Rule kOrphaned{
    .name = "orphaned", .reason = "its node no longer exists", .node_is_gone = true};
inline constexpr Rule kUnscheduled{.name = "unscheduled",
                                   .reason = "it is terminating and was never scheduled"};

// The pods that need a write, each under the first rule that takes it. What the cache says of their
// nodes has yet to be confirmed.
struct Garbage {
  Pods terminated;
  Pods expired;
  PodsByNode out_of_service;
  PodsByNode orphaned;
  Pods unscheduled;
};

// Pods that ended before `expiry` have expired, but for those of Jobs.
Garbage FindGarbage(const Pods& pods, const std::vector<api::Ptr<api::Node>>& nodes, int threshold,
                    std::optional<Time> expiry = std::nullopt);

bool IsOutOfService(const api::Node& node);

// The patch comes first, and the deletion only after its success: Jobs must see the phase.
struct ForceDeletion {
  std::optional<client::Patch> patch;
  std::optional<client::Deletion> deletion;
};
ForceDeletion PlanForceDeletion(const api::Pod& pod, const Rule& rule, Time now);

}  // namespace skiff::controller::podgc
