#include "pkg/controller/cleanup/garbagecollector/deleter.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr Duration kFirstListPoll = 100ms;

// Names the owners that are not among `kept`.
std::string LostOwners(const api::ObjectMeta& object,
                       const std::vector<api::OwnerReference>& kept) {
  std::string names;
  auto next_kept = kept.begin();
  for (const api::OwnerReference& owner : object.owners) {
    if (next_kept != kept.end() && *next_kept == owner) {
      ++next_kept;
    } else {
      names += StrCat(names.empty() ? "" : ", ", owner.kind, ' ', owner.name);
    }
  }
  return StrCat("owner gone or being deleted: ", names);
}

}  // namespace

workqueue::Key ExamineKey(const Symbol& uid) { return {.name = uid}; }

workqueue::Key LookUpKey(const Symbol& uid) { return {.ns = "owner", .name = uid}; }

workqueue::Outcome Deleter::Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
  const Symbol& uid = key.name;
  if (key != ExamineKey(uid)) return LookUp(uid, stop);

  return ForEachNode(graph_.Find(uid), [&](const Node& node) { return Examine(node, stop); });
}

workqueue::Outcome Deleter::Examine(const Node& node, const std::stop_token& stop) {
  if (!node.terminating) return node.owners.empty() ? workqueue::Settled{} : Collect(node, stop);
  if (!node.waiting || !watches_.GraphIsComplete() || graph_.CheckBlocked(node.identity.uid)) {
    return workqueue::Settled{};
  }
  return objects_.RemoveFinalizer(node.identity, kForegroundFinalizer,
                                  "no dependent blocks its foreground deletion", stop);
}

// A read that finds nothing tells the graph, which queues the dependents.
workqueue::Outcome Deleter::LookUp(const Symbol& uid, const std::stop_token& stop) {
  std::set<ObjectIdentity> read;
  Status failure;
  Status unreadable;  // Trying again soon will not help.
  bool exists = false;
  bool too_early = false;
  for (ObjectIdentity& claim : graph_.OpenClaims(uid)) {
    const std::optional<api::Resource> kind = watches_.FindKind(claim);
    if (!kind) {
      unreadable = UnknownKind(claim).In(StrCat("looking for the owner ", claim.ToString()));
      continue;
    }
    if (ClassifyByKind(&*kind, claim.ns) == OwnerClass::kInvalid) continue;
    if (!kind->namespaced) claim.ns = Symbol();
    if (watches_.IsAboutToSync(*kind)) {
      too_early = true;
    } else if (read.insert(claim).second) {
      const Result<api::Ptr<api::Object>> live = objects_.Read(claim, stop);
      if (!live) (live.error().fault() == Fault::kInvalid ? unreadable : failure) = live.error();
      exists = exists || (live && *live);
    }
  }
  // An owner that exists is polled, since no watch may ever report it or its deletion.
  if (exists || !failure.ok()) return workqueue::Retry{.cause = failure};
  if (too_early) return workqueue::Revisit{kFirstListPoll};
  return unreadable.ok() ? workqueue::Settled{} : RetryAfter(unreadable);
}

workqueue::Outcome Deleter::Collect(const Node& node, const std::stop_token& stop) {
  bool cached = false;
  bool partial = false;
  const auto attempt = [&](bool again) -> Status {
    Result<api::Ptr<api::Object>> copy = again ? nullptr : watches_.TrustedCopy(node);
    cached = *copy != nullptr;
    partial = false;
    if (!cached) copy = objects_.Read(node.identity, stop);
    if (!copy || !*copy) return copy.status();
    const Result<Verdict> verdict = Judge((*copy)->meta, stop);
    if (!verdict) return verdict.error().In(node.identity.ToString());
    partial = verdict->partial;
    return CarryOut(*verdict, node.identity, *copy, stop);
  };
  const auto outdated = [&](const Status& error) {
    return error.IsConflict() || (cached && error.IsNotFound());
  };
  const Status status =
      RetryOnConflict(attempt, {.attempts = kWriteAttempts, .outdated = outdated});
  if (!status.ok()) return RetryAfter(status);
  return partial ? workqueue::Outcome(workqueue::Retry{}) : workqueue::Settled{};
}

Result<Deleter::Verdict> Deleter::Judge(const api::ObjectMeta& object,
                                        const std::stop_token& stop) {
  if (object.terminating()) return Verdict{};
  const auto absence = [&](size_t i) {
    return graph_.AbsenceOf(IdentityOf(object.owners[i], object.ns));
  };
  // Proofs come last, so that they do not expire while the other owners are read.
  std::vector<size_t> order(object.owners.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_partition(order, [&](size_t i) { return absence(i) == Absence::kUnproved; });

  std::vector<OwnerClass> owners(order.size());
  for (const size_t i : order) {
    const api::OwnerReference& reference = object.owners[i];
    const Result<OwnerClass> owner = Classify(reference, object.ns, stop);
    if (!owner) return owner.error();
    if (*owner == OwnerClass::kUnknownKind) return UnknownKind(IdentityOf(reference, object.ns));
    if (*owner == OwnerClass::kInvalid) return Verdict{};
    owners[i] = *owner;
  }
  // Whether to delete in the foreground depends on dependents that may not be known yet.
  if (std::ranges::contains(owners, OwnerClass::kWaiting) && !watches_.GraphIsComplete()) {
    return Verdict{};
  }
  // Dropping only the references that are still proved stale gets there at any rate of requests.
  Verdict verdict;
  for (const size_t i : order) {
    if (owners[i] != OwnerClass::kDangling) continue;
    if (absence(i) == Absence::kProved) {
      verdict.absent.push_back(IdentityOf(object.owners[i], object.ns));
    } else {
      owners[i] = OwnerClass::kSolid;
      verdict.partial = true;
    }
  }
  if (verdict.partial) std::ranges::replace(owners, OwnerClass::kWaiting, OwnerClass::kSolid);
  verdict.action = ChooseAction(object, owners, graph_.SummarizeDependents(object.uid));
  return verdict;
}

Result<OwnerClass> Deleter::Classify(const api::OwnerReference& reference,
                                     const Symbol& dependent_ns, const std::stop_token& stop) {
  const ObjectIdentity owner = IdentityOf(reference, dependent_ns);
  const bool was_absent = graph_.AbsenceOf(owner) != Absence::kUnproved;
  if (!was_absent) {
    const std::optional<api::Resource> kind = watches_.FindKind(owner);
    if (const auto unreadable = ClassifyByKind(kind ? &*kind : nullptr, dependent_ns)) {
      return *unreadable;
    }
  }
  const Result<api::Ptr<api::Object>> live =
      was_absent ? objects_.ConfirmAbsent(owner, stop) : objects_.Read(owner, stop);
  if (!live) return live.error();
  return ClassifyFound(reference, *live ? &(*live)->meta : nullptr);
}

Status Deleter::CarryOut(const Verdict& verdict, const ObjectIdentity& identity,
                         api::Ptr<api::Object> judged, const std::stop_token& stop) {
  const Action& action = verdict.action;
  const bool deletes = !action.propagation.empty();
  if (action.new_owners) {
    const Result<api::Ptr<api::Object>> stored =
        objects_.SetOwners(identity, judged->meta, *action.new_owners,
                           {.reason = deletes ? "its references may block a cycle"
                                              : LostOwners(judged->meta, *action.new_owners),
                            .absent = verdict.absent},
                           stop);
    if (!stored || !deletes) return stored.status();
    if (*stored) {
      // Only an admission webhook can have made it more than the judged copy with our change.
      if (!std::ranges::equal((*stored)->meta.owners, judged->meta.owners, {},
                              &api::OwnerReference::uid, &api::OwnerReference::uid)) {
        return Failed(StrCat("the owners of ", identity.ToString(), " changed with our patch"));
      }
      judged = *stored;
    }
  }
  if (!deletes) return {};
  return objects_.Delete(identity, judged->meta, action.propagation,
                         {.reason = LostOwners(judged->meta, {}), .absent = verdict.absent}, stop);
}

}  // namespace skiff::controller::garbagecollector
