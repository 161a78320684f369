#include "pkg/controller/services/selector_index.h"

#include <algorithm>

#include "pkg/controller/services/membership.h"

namespace skiff::controller::services {

void SelectorIndex::Replace(const api::Service* before, const api::Service* after) {
  const std::scoped_lock lock(mutex_);
  if (before != nullptr && SelectsPods(*before)) RemoveLocked(*before);
  if (after != nullptr && SelectsPods(*after)) AddLocked(*after);
}

void SelectorIndex::AddLocked(const api::Service& service) {
  size_t path = service.meta.ns.Hash();
  for (const api::StringMap::Entry& pair : service.selector) {
    path = HashOf(path, pair);
    ++branches_[path].selectors;
  }
  branches_[path].ending.push_back({.service = service.meta.key(), .selector = service.selector});
}

void SelectorIndex::RemoveLocked(const api::Service& service) {
  const api::ObjectKey key = service.meta.key();
  size_t path = key.ns.Hash();
  for (const api::StringMap::Entry& pair : service.selector) {
    path = HashOf(path, pair);
    Branch& branch = branches_.at(path);
    std::erase_if(branch.ending, [&](const Member& member) { return member.service == key; });
    if (--branch.selectors == 0) branches_.erase(path);
  }
}

std::vector<api::ObjectKey> SelectorIndex::Selecting(const api::Pod& pod) const {
  std::vector<api::ObjectKey> found;
  // The branches that the labels so far lead to.
  std::vector<size_t> reached{pod.meta.ns.Hash()};
  const std::scoped_lock lock(mutex_);
  for (const api::StringMap::Entry& label : pod.labels) {
    const size_t count = reached.size();
    for (size_t i = 0; i < count; ++i) {
      const auto branch = branches_.find(HashOf(reached[i], label));
      if (branch == branches_.end()) continue;
      // Where hashes collide, two paths lead to one branch. The first entry is no branch.
      if (std::ranges::contains(reached.begin() + 1, reached.end(), branch->first)) continue;
      reached.push_back(branch->first);
      for (const Member& member : branch->second.ending) {
        if (member.service.ns == pod.meta.ns && pod.labels.Includes(member.selector)) {
          found.push_back(member.service);
        }
      }
    }
  }
  return found;
}

bool SelectorIndex::empty() const {
  const std::scoped_lock lock(mutex_);
  return branches_.empty();
}

}  // namespace skiff::controller::services
