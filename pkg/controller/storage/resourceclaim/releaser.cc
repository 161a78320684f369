#include "pkg/controller/storage/resourceclaim/releaser.h"

#include "pkg/controller/storage/live.h"

namespace skiff::controller::resourceclaim {
namespace {

// By `{namespace, pod}`: those that it is reserved for, and the one that it was made for.
std::vector<cache::IndexKey> PodsOf(const Claim& claim) {
  std::vector<cache::IndexKey> keys;
  for (const api::Reservation& reservation : claim.reservations) {
    if (reservation.is_for_pod()) keys.push_back({claim.meta.ns, reservation.name});
  }
  if (const api::OwnerReference* pod = PodOf(claim)) keys.push_back({claim.meta.ns, pod->name});
  return keys;
}

}  // namespace

Releaser::Releaser(Context& context, Overlay<api::Pod>& pods, Overlay<Claim>& claims)
    : client_(context.client),
      pods_(pods),
      claims_(claims),
      claims_by_pod_(claims_.cache().AddIndex("pod", &PodsOf)) {}

std::vector<api::Ptr<Claim>> Releaser::ClaimsOf(const api::ObjectMeta& pod) const {
  return claims_by_pod_.Lookup({pod.ns, pod.name});
}

void Releaser::NoteDeletion(const Symbol& pod_uid) {
  const MutexLock lock(mutex_);
  deleted_.Put(pod_uid, true);
}

// Another UID in the cache proves nothing: it may be an earlier namesake's.
Result<Releaser::Fate> Releaser::FateOf(const api::ObjectKey& key, const Symbol& uid,
                                        const std::stop_token& stop) {
  if (const auto pod = pods_.cache().Find(key); pod && pod->meta.uid == uid)
    return IsDone(*pod) ? Fate::kDone : Fate::kLives;
  {
    const MutexLock lock(mutex_);
    if (deleted_.Find(uid) != nullptr)
      return pods_.cache().Find(key) ? Fate::kReplaced : Fate::kGone;
  }
  const auto live = storage::ReadLive(pods_, key, stop);
  if (!live) return live.error();
  if (!*live) return Fate::kGone;
  if ((*live)->meta.uid != uid) return Fate::kReplaced;
  return IsDone(**live) ? Fate::kDone : Fate::kLivesUncached;
}

workqueue::Outcome Releaser::Reconcile(const api::ObjectKey& key, const std::stop_token& stop) {
  api::Ptr<Claim> claim = claims_.Find(key);
  if (!claim) return workqueue::Settled{};
  bool uncached = false;
  std::vector<api::Reservation> remaining;
  for (const api::Reservation& reservation : claim->reservations) {
    const Result<Fate> fate =
        reservation.is_for_pod()
            ? FateOf({.ns = key.ns, .name = reservation.name}, reservation.uid, stop)
            : Fate::kLives;
    if (!fate) return workqueue::Retry{.cause = fate.error()};
    uncached = uncached || *fate == Fate::kLivesUncached;
    if (*fate == Fate::kLives || *fate == Fate::kLivesUncached) remaining.push_back(reservation);
  }
  Status status = Free(claim, remaining, stop);
  if (status.ok() && remaining.empty()) status = DeleteIfAbandoned(*claim, stop);
  if (status.ProvesAbsent(key.name)) return workqueue::Settled{};
  // Such a pod may come and go without an event.
  if (status.ok() && uncached) return workqueue::Revisit{kRecordPatience};
  return workqueue::SettledIfOk(status);
}

Status Releaser::Free(api::Ptr<Claim>& claim, const std::vector<api::Reservation>& remaining,
                      const std::stop_token& stop) {
  const Release release = PlanRelease(*claim, remaining.size());
  const auto send = [&](const client::Patch& patch) {
    const auto written = claims_.Record(client_.SendPatch<Claim>(claim->meta.key(), patch, stop));
    if (written && *written) claim = *written;
    return written.status();
  };
  Status status;
  if (release.write_status) {
    status = send({.subresource = "status",
                   .body = ReservationsPatch(*claim, remaining, release.deallocate),
                   .reason = "pods no longer need it"});
  }
  if (!status.ok() || !release.unprotect) return status;
  std::vector<Symbol> finalizers = claim->meta.finalizers.ToVector();
  std::erase(finalizers, kProtection);
  const Json metadata = Preconditions(*claim).Set("finalizers", Json::ArrayOf(finalizers));
  return send({.body = Json::Object({{"metadata", metadata}}), .reason = "it is not allocated"});
}

Status Releaser::DeleteIfAbandoned(const Claim& claim, const std::stop_token& stop) {
  const api::OwnerReference* owner = PodOf(claim);
  if (owner == nullptr || claim.meta.terminating()) return {};
  const api::ObjectKey pod{.ns = claim.meta.ns, .name = owner->name};
  // Without any pod of that name, it is the garbage collector's.
  if (!pods_.cache().Find(pod)) return {};
  const Result<Fate> fate = FateOf(pod, owner->uid, stop);
  if (!fate || (*fate != Fate::kDone && *fate != Fate::kReplaced)) return fate.status();
  return claims_.Delete(claim,
                        {.uid = claim.meta.uid,
                         .resource_version = claim.meta.resource_version,
                         .reason = StrCat("its pod ", pod.name, " will not run again")},
                        stop);
}

}  // namespace skiff::controller::resourceclaim
