#include "pkg/controller/policy/autoscaler/memory.h"

#include <set>
#include <unordered_set>

#include "pkg/controller/policy/pod_finder.h"

namespace skiff::controller::autoscaler {

History& Memory::HistoryOf(const api::ObjectMeta& autoscaler) {
  const MutexLock lock(mutex_);
  Entry& entry = entries_[autoscaler.key()];
  if (entry.uid != autoscaler.uid) {
    DropClaim(autoscaler.key(), entry);
    entry = {.uid = autoscaler.uid};
  }
  return entry.history;
}

void Memory::Forget(const api::ObjectKey& key) {
  const MutexLock lock(mutex_);
  if (auto forgotten = entries_.extract(key)) DropClaim(key, forgotten.mapped());
}

std::vector<std::string> Memory::Claim(const api::ObjectKey& key,
                                       const api::LabelSelector& selector, const Pods& pods) {
  std::unordered_set<api::StringMap> label_sets;
  for (const api::Ptr<api::Pod>& pod : pods) label_sets.insert(pod->labels);

  const MutexLock lock(mutex_);
  Entry& entry = entries_.at(key);
  DropClaim(key, entry);
  entry.claim = policy::KeyOfSelector(key.ns, selector);
  selectors_[*entry.claim][key] = selector;

  std::set<std::string> claimants;
  for (const api::StringMap& labels : label_sets) {
    for (const cache::IndexKey& place : policy::KeysOfLabels(key.ns, labels)) {
      const auto candidates = selectors_.find(place);
      if (candidates == selectors_.end()) continue;
      for (const auto& [autoscaler, theirs] : candidates->second) {
        if (theirs.Matches(labels)) claimants.insert(autoscaler.ToString());
      }
    }
  }
  return {claimants.begin(), claimants.end()};
}

void Memory::DropClaim(const api::ObjectKey& key, Entry& entry) {
  if (!entry.claim) return;
  Selectors& neighbours = selectors_.at(*entry.claim);
  neighbours.erase(key);
  if (neighbours.empty()) selectors_.erase(*entry.claim);
  entry.claim.reset();
}

}  // namespace skiff::controller::autoscaler
