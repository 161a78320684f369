#pragma once

#include <optional>
#include <string>

#include "pkg/api/endpoints.h"
#include "pkg/controller/services/membership.h"
#include "pkg/controller/services/packing.h"

namespace skiff::controller::endpoints {

inline constexpr size_t kCapacity = 1000;
inline constexpr std::string_view kOverCapacityAnnotation = "endpoints.kubernetes.io/over-capacity";

// Cuts the subsets down to kCapacity addresses in all, ready ones first. False where they fit.
bool Truncate(services::Subsets& subsets);

struct Write {
  api::Endpoints endpoints;
  std::string reason;
};

// Nothing where `stored`, which may be null, is right already.
std::optional<Write> PlanEndpoints(const api::Service& service, const services::Pods& selected,
                                   const api::Endpoints* stored, std::optional<Time> trigger_time);

}  // namespace skiff::controller::endpoints
