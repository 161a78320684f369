#include "pkg/controller/workloads/statefulset/claim_control.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/owner_pass.h"
#include "pkg/controller/workloads/pod_control.h"

namespace skiff::controller::statefulset {

using Pvc = api::PersistentVolumeClaim;

std::optional<Group> StemOf(const api::Object& claim) {
  const std::optional<NumberedName> name = ParseName(claim.meta.name);
  if (!name) return std::nullopt;
  return Group{.first = claim.meta.ns, .second = name->stem};
}

void Tell(client::EventRecorder& events, const api::StatefulSet& set, std::string_view type,
          std::string_view reason, std::string message) {
  events.Record({.object = api::ReferenceTo(api::StatefulSet::kResource, set.meta),
                 .type = type,
                 .reason = reason,
                 .message = std::move(message)});
}

ClaimControl::ClaimControl(Context& context, Overlay<api::StatefulSet>& sets,
                           Overlay<api::Pod>& pods)
    : client_(context.client),
      events_(context.events),
      sets_(sets),
      pods_(pods),
      claims_(context, "stem", &StemOf, {}) {
  claims_.cache().AddHandler([this](const Pvc* before, const Pvc* after) {
    if (after != nullptr) return;
    const MutexLock lock(mutex_);
    in_doubt_.erase(before->meta.key());
  });
}

Status ClaimControl::ClearDoubts(const api::StatefulSet& set, const std::stop_token& stop) {
  for (const Symbol& stem : ClaimStems(set)) {
    const Group group{.first = set.meta.ns, .second = stem};
    std::vector<api::ObjectKey> keys;
    // To drop an overdue record would hide an owner that we gave the claim.
    if (claims_.UntilOverdue(group) == 0s) {
      for (const api::Ptr<Pvc>& claim : claims_.Lookup(group)) {
        if (claim != cache().Find(claim->meta.key())) keys.push_back(claim->meta.key());
      }
    }
    MutexLock lock(mutex_);
    for (const api::ObjectKey& key : in_doubt_) {
      if (key.ns == set.meta.ns && stem == ParseName(key.name)->stem) keys.push_back(key);
    }
    lock.Unlock();
    for (const api::ObjectKey& key : keys) {
      if (Status status = Refresh(key, stop); !status.ok()) return status;
    }
  }
  return {};
}

Status ClaimControl::Refresh(const api::ObjectKey& key, const std::stop_token& stop) {
  Status outcome = claims_.Get(key, stop).status();
  if (!outcome.ok() && !outcome.ProvesAbsent(key.name)) return outcome;
  const MutexLock lock(mutex_);
  in_doubt_.erase(key);
  return {};
}

std::map<Ordinal, Claims> ClaimControl::Lookup(const api::StatefulSet& set) {
  std::map<Ordinal, Claims> claims;
  for (const Symbol& stem : ClaimStems(set)) {
    for (const api::Ptr<Pvc>& claim : claims_.Lookup({.first = set.meta.ns, .second = stem})) {
      claims[ParseName(claim->meta.name)->ordinal].push_back(claim);
    }
  }
  return claims;
}

Result<Claims> ClaimControl::Read(const api::StatefulSet& set, Ordinal ordinal,
                                  const std::stop_token& stop) {
  Claims claims;
  for (const api::ObjectKey& key : ClaimKeys(set, ordinal)) {
    const Result<api::Ptr<Pvc>> live = claims_.Get(key, stop);
    if (live) {
      claims.push_back(*live);
    } else if (!live.error().ProvesAbsent(key.name)) {
      return live.error().In(StrCat("failed to retrieve PVC ", key.name));
    }
  }
  return claims;
}

Status ClaimControl::Ensure(const api::StatefulSet& set, const JsonValue& json, Task& task,
                            const std::stop_token& stop) {
  Status first_error;
  for (const api::ObjectKey& key : ClaimKeys(set, task.ordinal)) {
    const auto known = std::ranges::find_if(
        task.claims, [&](const ClaimPtr& claim) { return claim->meta.name == key.name; });
    Status status;
    if (known == task.claims.end()) {
      status = Create(set, json, key, task, stop);
    } else if ((*known)->meta.terminating()) {
      status = Failed(StrCat("pvc ", key.name, " is being deleted"));
    }
    if (first_error.ok()) first_error = std::move(status);
  }
  return first_error;
}

Status ClaimControl::Create(const api::StatefulSet& set, const JsonValue& json,
                            const api::ObjectKey& key, Task& task, const std::stop_token& stop) {
  const Symbol pod = PodKey(set, task.ordinal).name;
  const Result<api::Ptr<Pvc>> made = claims_.Record(client::DynamicClient(client_).Create<Pvc>(
      key, MakeClaim(set, json, key).ToJson(), StrCat("Pod ", pod, " needs it"), stop));
  const std::string whose = StrCat("Pod ", pod, " in StatefulSet ", set.meta.name);
  if (made && *made) {
    task.claims.push_back(*made);
    Tell(events_, set, client::kNormal, "SuccessfulCreate",
         StrCat("create Claim ", key.name, ' ', whose, " success"));
  }
  if (made) return {};
  const Status& error = made.error();
  if (workloads::PodControl::CreationFailed(error) && !error.IsConflict()) {
    Tell(events_, set, client::kWarning, "FailedCreate",
         StrCat("create Claim ", key.name, " for ", whose, " failed error: ", error.message()));
  }
  return error.In(StrCat("failed to create PVC ", key.name));
}

Status ClaimControl::Align(const api::StatefulSet& set, const Task& task, Alignment alignment,
                           const std::stop_token& stop) {
  Status first_error;
  for (const ClaimPtr& claim : task.claims) {
    Result<Ownership> plan = PlanOwners(set, task.ordinal, task.pod.get(), claim->meta, alignment);
    if (plan->changes) plan = Rewrite(set, task, claim, alignment, stop);
    if (first_error.ok()) first_error = plan.status();
    if (!plan || !plan->conflicts || !(plan->changes || task.tells_of_conflicts)) continue;
    // The misspelling is the reference's.
    Tell(events_, set, client::kWarning, "ConflictingController",
         StrCat("PersistentVolumeClaim ", claim->meta.name,
                " has a conflicting OwnerReference that acts as a manging controller, the "
                "retention policy is ignored for this claim"));
  }
  return first_error;
}

// The stock role may not patch a claim, so all of it is sent back.
Result<Ownership> ClaimControl::Rewrite(const api::StatefulSet& set, const Task& task,
                                        const ClaimPtr& claim, Alignment alignment,
                                        const std::stop_token& stop) {
  const api::ObjectKey key = claim->meta.key();
  const client::DynamicClient dynamic(client_);
  Result<client::Unstructured<Pvc>> live = dynamic.Get<Pvc>(key, stop);
  if (live.status().ProvesAbsent(key.name)) {
    claims_.RecordAbsence(std::static_pointer_cast<const Pvc>(claim));
    return Ownership();
  }
  if (!live) return live.error();
  std::ignore = claims_.Record(live->typed);
  Ownership plan = PlanOwners(set, task.ordinal, task.pod.get(), live->typed->meta, alignment);
  if (!plan.changes) return plan;

  Status status = ConfirmSet(set, stop);
  Json owners = Json::Array();
  for (const api::OwnerReference& owner : plan.owners) {
    owners.Append(api::ToJson(owner));
    if (status.ok() && task.pod && owner.uid == task.pod->meta.uid) {
      status = ConfirmMember(set, *task.pod, stop);
    }
  }
  if (!status.ok()) return status;
  live->json.Edit("metadata").Set("ownerReferences", owners);
  const std::string reason =
      StrCat("its owners do not fit the retention policy of StatefulSet ", set.meta.name);
  status = claims_.Record(dynamic.Update<Pvc>(key, live->json.ToJson(), reason, stop)).status();
  if (LeavesDoubt(status)) {
    const MutexLock lock(mutex_);
    in_doubt_.insert(key);
  }
  if (!status.ok()) return status;
  return plan;
}

Status ClaimControl::ConfirmSet(const api::StatefulSet& set, const std::stop_token& stop) {
  const Result<api::Ptr<api::StatefulSet>> live = sets_.Get(set.meta.key(), stop);
  if (!live && !live.error().ProvesAbsent(set.meta.name)) return live.error();
  const bool stands = live && (*live)->meta.uid == set.meta.uid && !(*live)->meta.terminating() &&
                      (*live)->generation == set.generation;
  return stands ? Status() : workloads::Outdated("it has changed");
}

Status ClaimControl::ConfirmMember(const api::StatefulSet& set, const api::Pod& pod,
                                   const std::stop_token& stop) {
  const Result<workloads::PodPtr> live = pods_.Get(pod.meta.key(), stop);
  if (!live && !live.error().ProvesAbsent(pod.meta.name)) return live.error();
  if (live && (*live)->meta.uid == pod.meta.uid &&
      PlanMembership(set, **live) == workloads::Claim::kKeep) {
    return {};
  }
  pods_.Distrust(ControlledBy(set.meta));
  return workloads::Outdated(StrCat(pod.meta.name, " is no longer its pod"));
}

}  // namespace skiff::controller::statefulset
