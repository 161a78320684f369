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

inline cache::IndexKey LabelKey(const Symbol& ns, const api::StringMap::Entry& label) {
  return {.first = ns, .second = label.key, .third = label.value};
}

// Each pod under the LabelKey of each of its labels.
inline cache::Index<api::Pod> IndexPodsByLabel(const cache::Lister<api::Pod>& pods) {
  return pods.AddIndex("label", [](const api::Pod& pod) {
    std::vector<cache::IndexKey> keys;
    keys.reserve(pod.labels.size());
    for (const auto& label : pod.labels) keys.push_back(LabelKey(pod.meta.ns, label));
    return keys;
  });
}

// The pods with the rarest of `labels`, among which are all that have each of them.
inline std::vector<api::Ptr<api::Pod>> WithRarestLabel(const cache::Index<api::Pod>& by_label,
                                                       const Symbol& ns,
                                                       const api::StringMap& labels) {
  cache::IndexKey rarest;
  size_t fewest = SIZE_MAX;
  for (const api::StringMap::Entry& label : labels) {
    cache::IndexKey key = LabelKey(ns, label);
    if (const size_t count = by_label.Count(key); count < fewest) {
      fewest = count;
      rarest = std::move(key);
    }
  }
  return by_label.Lookup(rarest);
}

}  // namespace skiff::controller
