#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "pkg/api/pod.h"
#include "pkg/api/service.h"

namespace skiff::controller::services {

// Finds the Services that select a pod. Thread-safe.
//
// It is a trie of sorted selector pairs, and a look-up follows only branches that the pod's labels
// spell. So a pair that thousands of selectors share costs one step, like any other.
class SelectorIndex {
 public:
  // Either may be null. Services that select no pods are left out.
  void Replace(const api::Service* before, const api::Service* after);

  std::vector<api::ObjectKey> Selecting(const api::Pod& pod) const;
  bool empty() const;

 private:
  struct Member {
    api::ObjectKey service;
    api::StringMap selector;
  };
  struct Branch {
    size_t selectors = 0;  // That pass through it or end here.
    std::vector<Member> ending;
  };

  void AddLocked(const api::Service& service);
  void RemoveLocked(const api::Service& service);

  mutable std::mutex mutex_;
  // By the hash of the namespace and the pairs so far. A collision costs only a comparison.
  std::unordered_map<size_t, Branch> branches_;
};

}  // namespace skiff::controller::services
