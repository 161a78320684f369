#include "pkg/controller/cleanup/garbagecollector/orphaner.h"

#include "pkg/base/parallel.h"
#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr size_t kPatchesAtOnce = 16;

}  // namespace

workqueue::Outcome Orphaner::Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
  const Symbol& uid = key.name;
  const std::optional<Graph::Orphaning> owner = graph_.FindOrphaning(uid);
  if (!owner) {
    search_.Forget(uid);
    return workqueue::Settled{};
  }
  if (!watches_.GraphIsComplete()) return workqueue::Settled{};

  const std::vector<Node> nodes = graph_.Find(uid);
  Releases done;
  ReleaseKnown(owner->identity, done, stop);
  Status status = search_.Complete(*owner, stop);
  ReleaseListed(owner->identity, done, stop);
  // The graph may have learnt of dependents that are younger than the lists.
  ReleaseKnown(owner->identity, done, stop);

  for (const auto& [dependent, release] : done) {
    if (!release.status.ok()) status = release.status;
  }
  if (!status.ok()) {
    return workqueue::Retry{.cause = status.In(StrCat("orphaning ", owner->identity.ToString()))};
  }
  workqueue::Outcome outcome = ForEachNode(nodes, [&](const Node& node) -> workqueue::Outcome {
    if (!node.orphaning) return workqueue::Settled{};
    return objects_.RemoveFinalizer(node.identity, kOrphanFinalizer, "its dependents are orphaned",
                                    stop);
  });
  // Should the finalizer come back unseen, these lists would be too old for it.
  if (std::holds_alternative<workqueue::Revisit>(outcome)) search_.Forget(uid);
  return outcome;
}

void Orphaner::ReleaseKnown(const ObjectIdentity& owner, Releases& done,
                            const std::stop_token& stop) {
  std::vector<Release*> due;
  for (const Node& dependent : graph_.ListDependents(owner.uid)) {
    const auto [place, is_new] = done.try_emplace(dependent.identity);
    if (!is_new) continue;
    place->second = {.dependent = dependent.identity, .copy = watches_.TrustedCopy(dependent)};
    due.push_back(&place->second);
  }
  Send(owner, due, stop);
}

void Orphaner::ReleaseListed(const ObjectIdentity& owner, Releases& done,
                             const std::stop_token& stop) {
  std::vector<ListedDependent> dependents = search_.Take(owner.uid);
  std::vector<Release*> due;
  std::unordered_set<ObjectIdentity> seen;
  for (const ListedDependent& listed : dependents) {
    if (!seen.insert(listed.identity).second) continue;
    Release& release = done[listed.identity];
    // The list may have been made before we released that very version.
    const bool handled = release.copy && !listed.resource_version.empty() &&
                         release.copy->meta.resource_version == listed.resource_version;
    if (handled || !release.status.ok()) continue;
    release = {.dependent = listed.identity};
    due.push_back(&release);
  }
  Send(owner, due, stop);
  std::erase_if(dependents, [&](const ListedDependent& listed) {
    return done.at(listed.identity).status.ok();
  });
  search_.PutBack(owner.uid, dependents);
}

void Orphaner::Send(const ObjectIdentity& owner, const std::vector<Release*>& releases,
                    const std::stop_token& stop) {
  ForEachInParallel(releases.size(), kPatchesAtOnce, [&](size_t i) {
    releases[i]->status = RemoveReference(owner, *releases[i], stop);
  });
}

Status Orphaner::RemoveReference(const ObjectIdentity& owner, Release& release,
                                 const std::stop_token& stop) {
  const ObjectIdentity& dependent = release.dependent;
  // Its resource is gone for good only once the graph has let it go. Should it come back with the
  // reference, it would be deleted.
  if (!watches_.FindResource(dependent) && !graph_.Contains(dependent)) {
    return watches_.EnsureNoneOmitted();
  }

  const auto attempt = [&](bool again) -> Status {
    if (again || !release.copy) {
      const Result<api::Ptr<api::Object>> live = objects_.ReadKnown(dependent, stop);
      if (!live || !*live) return live.status();
      release.copy = *live;
    }
    std::vector<api::OwnerReference> owners = release.copy->meta.owners.ToVector();
    if (std::erase_if(owners, [&](const auto& other) { return other.uid == owner.uid; }) == 0) {
      return {};
    }
    const std::string reason = StrCat(owner.ToString(), " orphans it");
    const Status status =
        objects_.SetOwners(dependent, release.copy->meta, owners, {.reason = reason}, stop)
            .status();
    return status.ProvesAbsent(dependent.name) ? Status() : status;
  };
  return RetryOnConflict(attempt, {.attempts = kWriteAttempts});
}

}  // namespace skiff::controller::garbagecollector
