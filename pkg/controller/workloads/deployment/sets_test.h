#pragma once

#include <vector>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/deployment/sets.h"

namespace skiff::controller::deployment {

inline constexpr Time kNow = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

inline api::Deployment Rolling(std::int32_t replicas, api::IntOrString surge = {.name = "25%"},
                               api::IntOrString unavailable = {.name = "25%"}) {
  api::Deployment deployment;
  deployment.meta = {.name = "web", .uid = "web-uid"};
  deployment.replicas = replicas;
  deployment.strategy = "RollingUpdate";
  deployment.max_surge = std::move(surge);
  deployment.max_unavailable = std::move(unavailable);
  return deployment;
}

struct Shape {
  std::int32_t size = 0;
  std::int32_t available = 0;
  api::StringMap annotations;
  std::int32_t pods = size;
  bool observed = true;
};

// Oldest first, and named "a", "b" and so on. With `has_new`, the last is the new set.
inline Sets SetsOf(const std::vector<Shape>& shapes, bool has_new = true) {
  Sets sets;
  for (const Shape& shape : shapes) {
    auto set = std::make_shared<api::ReplicaSet>();
    set->meta.uid = set->meta.name = StrCat(static_cast<char>('a' + sets.all.size()));
    set->generation = shape.observed ? 0 : 1;
    set->annotations = shape.annotations;
    set->replicas = shape.size;
    set->status = {.replicas = shape.pods, .ready = shape.available, .available = shape.available};
    if (has_new) sets.new_uid = set->meta.uid;
    sets.Put(std::move(set));
  }
  return sets;
}

}  // namespace skiff::controller::deployment
