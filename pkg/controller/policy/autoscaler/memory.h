#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/cache/indexer.h"
#include "pkg/controller/policy/autoscaler/plan.h"

namespace skiff::controller::autoscaler {

// What is kept of each autoscaler between its passes. Thread-safe.
class Memory {
 public:
  // For the key's worker alone. A namesake starts afresh.
  History& HistoryOf(const api::ObjectMeta& autoscaler);
  void Forget(const api::ObjectKey& key);

  // Remembers its selector, and gives all autoscalers that select any of `pods`, in order.
  // REQUIRES: HistoryOf.
  std::vector<std::string> Claim(const api::ObjectKey& key, const api::LabelSelector& selector,
                                 const Pods& pods);

 private:
  struct Entry {
    Symbol uid;
    History history;
    std::optional<cache::IndexKey> claim;  // Where `selectors_` has its selector.
  };
  using Selectors = std::unordered_map<api::ObjectKey, api::LabelSelector>;

  void DropClaim(const api::ObjectKey& key, Entry& entry) REQUIRES_LOCK(mutex_);

  Mutex mutex_;
  std::unordered_map<api::ObjectKey, Entry> entries_ GUARDED_BY(mutex_);
  std::unordered_map<cache::IndexKey, Selectors> selectors_
      GUARDED_BY(mutex_);  // By KeyOfSelector.
};

}  // namespace skiff::controller::autoscaler
