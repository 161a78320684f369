#pragma once

#include <vector>

#include "pkg/api/label_selector.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/pod_indexes.h"

namespace skiff::controller::policy {

// For the other way, from a pod to its selectors: an index holds each selector under one label that
// all of its pods have, or else under its namespace.
inline cache::IndexKey KeyOfSelector(const Symbol& ns, const api::LabelSelector& selector) {
  if (selector.pairs.empty()) return {.first = ns};
  return LabelKey(ns, *selector.pairs.begin());
}

// Every selector that matches these labels is under one of these keys.
inline std::vector<cache::IndexKey> KeysOfLabels(const Symbol& ns, const api::StringMap& labels) {
  std::vector<cache::IndexKey> keys{{.first = ns}};
  for (const api::StringMap::Entry& label : labels) keys.push_back(LabelKey(ns, label));
  return keys;
}

// Finds the cached pods that a selector selects, among those with its rarest label.
class PodFinder {
 public:
  explicit PodFinder(const cache::Lister<api::Pod>& pods)
      : by_label_(IndexPodsByLabel(pods)), by_namespace_(IndexByNamespace(pods)) {}

  // In no particular order.
  std::vector<api::Ptr<api::Pod>> Find(const Symbol& ns, const api::LabelSelector& selector) const {
    std::vector<api::Ptr<api::Pod>> pods = selector.pairs.empty()
                                               ? by_namespace_.Lookup({.first = ns})
                                               : WithRarestLabel(by_label_, ns, selector.pairs);
    std::erase_if(pods, [&](const auto& pod) { return !selector.Matches(pod->labels); });
    return pods;
  }

 private:
  const cache::Index<api::Pod> by_label_;
  const cache::Index<api::Pod> by_namespace_;
};

}  // namespace skiff::controller::policy
