#pragma once

#include "pkg/api/pod.h"
#include "pkg/cache/lister.h"

namespace skiff::controller {

// Bound pods, by `{node_name}`.
inline cache::Index<api::Pod> IndexPodsByNode(const cache::Lister<api::Pod>& pods) {
  return pods.AddIndex("node", [](const api::Pod& pod) -> std::vector<cache::IndexKey> {
    if (pod.node_name.empty()) return {};
    return {{.first = pod.node_name}};
  });
}

}  // namespace skiff::controller
