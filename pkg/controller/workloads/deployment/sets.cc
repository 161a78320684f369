#include "pkg/controller/workloads/deployment/sets.h"

#include <algorithm>
#include <tuple>

#include "pkg/base/strings.h"

namespace skiff::controller::deployment {
namespace {

constexpr size_t kMaxHistoryLength = 2000;

std::string ExtendHistory(std::string_view history, std::string_view revision) {
  std::string extended = StrCat(history, history.empty() ? "" : ",", revision);
  if (extended.size() > kMaxHistoryLength) {
    extended.erase(0, extended.find(',', extended.size() - kMaxHistoryLength - 1) + 1);
  }
  return extended;
}

std::int64_t HighestRevision(const std::vector<SetPtr>& sets) {
  std::int64_t highest = 0;
  for (const SetPtr& set : sets) highest = std::max(highest, RevisionOf(*set).value_or(0));
  return highest;
}

}  // namespace

bool IsOlder(const SetPtr& a, const SetPtr& b) {
  return std::tie(a->creation_time, a->meta.name) < std::tie(b->creation_time, b->meta.name);
}

SetPtr Sets::Find(const Symbol& uid) const {
  const auto found =
      std::ranges::find_if(all, [&](const SetPtr& set) { return set->meta.uid == uid; });
  return found == all.end() ? nullptr : *found;
}

std::vector<SetPtr> Sets::Old() const {
  std::vector<SetPtr> old = all;
  std::erase(old, New());
  return old;
}

void Sets::Put(SetPtr set) {
  std::erase(all, Find(set->meta.uid));
  const auto place = std::ranges::upper_bound(all, set, IsOlder);
  all.insert(place, std::move(set));
}

std::optional<std::int64_t> RevisionOf(const api::ReplicaSet& set) {
  const Symbol text = set.annotations.Get(kRevision);
  return text.empty() ? 0 : ParseNumber<std::int64_t>(text);
}

std::int64_t NextRevision(const Sets& sets) {
  return std::min(HighestRevision(sets.Old()), INT64_MAX - 1) + 1;
}

SetPtr FindNewByFingerprint(const api::Deployment& deployment,
                            const std::vector<SetPtr>& oldest_first) {
  const auto found = std::ranges::find_if(oldest_first, [&](const SetPtr& set) {
    return set->fingerprint.ProvesEqual(deployment.fingerprint);
  });
  // Otherwise an older set may have the same template in another spelling.
  const bool latest =
      found != oldest_first.end() && RevisionOf(**found) == HighestRevision(oldest_first);
  return latest ? *found : nullptr;
}

bool IsHandedOn(std::string_view annotation) {
  return annotation != kRevision && annotation != kRevisionHistory &&
         annotation != kDesiredReplicas && annotation != kMaxReplicas &&
         annotation != kRollbackTo &&
         annotation != "kubectl.kubernetes.io/last-applied-configuration";
}

api::StringMap PlanRefresh(const api::Deployment& deployment, const Sets& sets) {
  const SetPtr set = sets.New();
  const std::optional<std::int64_t> revision = set ? RevisionOf(*set) : std::nullopt;
  if (!revision) return {};
  std::vector<api::StringMap::Entry> changes;
  std::ranges::set_difference(deployment.annotations, set->annotations, std::back_inserter(changes),
                              [](const auto& a, const auto& b) {
                                return std::tie(a.key, a.value) < std::tie(b.key, b.value);
                              });
  std::erase_if(changes, [](const auto& change) { return !IsHandedOn(change.key); });
  if (const std::int64_t next = NextRevision(sets); *revision < next) {
    changes.push_back({kRevision, StrCat(next)});
    if (const Symbol former = set->annotations.Get(kRevision); !former.empty()) {
      changes.push_back(
          {kRevisionHistory, ExtendHistory(set->annotations.Get(kRevisionHistory), former)});
    }
  }
  return api::StringMap(std::move(changes));
}

}  // namespace skiff::controller::deployment
