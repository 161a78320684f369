#include "pkg/controller/workloads/statefulset/sync.h"

#include <algorithm>

#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/pod_control.h"

namespace skiff::controller::statefulset {
namespace {

using revisioned::RevisionPtr;
using revisioned::Revisions;
using workloads::PodControl;
using workloads::PodPtr;

constexpr std::array kStages{Stage::kFreeClaims, Stage::kWanted, Stage::kSurplusClaims,
                             Stage::kScaleDown, Stage::kUpdate};

// None is ever released.
workloads::Claim ClaimRevision(const api::StatefulSet& set,
                               const api::ControllerRevision& revision) {
  const workloads::Claim claim = workloads::PlanClaim(set, revision.meta, revision.labels);
  return claim == workloads::Claim::kRelease ? workloads::Claim::kIgnore : claim;
}

}  // namespace

Sync::Sync(World& world, api::Ptr<api::StatefulSet> set, const std::stop_token& stop)
    : world_(world),
      set_(std::move(set)),
      stop_(stop),
      pass_(world.all, set_, {.claim_pod = &PlanMembership, .claim_revision = &ClaimRevision},
            stop),
      view_{.set = *set_,
            .current_revision = set_->status.current_revision,
            .update_revision = set_->status.update_revision},
      collisions_(set_->status.collision_count.value_or(0)) {}

workqueue::Outcome Sync::Run() {
  const bool acts = !set_->meta.terminating();
  Status status = acts ? FindRevisions() : Status();
  if (status.ok()) status = ClaimPods();
  if (status.ok() && acts) status = RunStages();
  if (!pods_known_) return pass_.End(status);
  if (acts) {
    Status trimmed = TrimHistory();
    if (status.ok()) status = std::move(trimmed);
  }

  view_.now = world_.clock.WallNow();
  api::StatefulSetStatus counts = PlanStatus(view_, collisions_);
  // Users wait for it before they delete a set whose claims are to stay.
  if (acts && !claims_free_) counts.observed_generation = set_->status.observed_generation;
  const auto revisit = workloads::UntilNextAvailable(pods_, set_->min_ready_seconds, view_.now);
  Status written = pass_.WriteStatus(std::move(counts), "its counts are out of date");
  if (status.ok()) status = std::move(written);
  return acts ? pass_.End(status, revisit) : pass_.pods().End(status, revisit);
}

Status Sync::TrimHistory() {
  const std::array in_use{view_.current_revision, view_.update_revision};
  return pass_.TrimHistory([&](const Revisions& revisions) {
    if (pass_.pods().has_unclaimed()) Recount();
    return PlanTrimming(*set_, revisions, in_use, pods_);
  });
}

Status Sync::FindRevisions() {
  const Result<Revisions> revisions = pass_.ClaimRevisions(
      [&](const Revisions& all) { return PlanHistory(*set_, all).needs_proof; });
  if (!revisions) return revisions.error();
  const HistoryPlan plan = PlanHistory(*set_, *revisions);
  update_ = plan.update;
  if (update_ && update_->number != plan.number) {
    if (Status status = pass_.Renumber(update_, plan.number); !status.ok()) return status;
  }
  while (!update_) {
    const Result<RevisionPtr> made =
        pass_.CreateRevision({.hash_label = "controller.kubernetes.io/hash",
                              .number = plan.number,
                              .collisions = collisions_});
    if (!made) return made.error();
    update_ = *made;
    if (!update_ && collisions_ == INT32_MAX) return Failed("its revision's name is taken");
    if (!update_) ++collisions_;
  }
  current_ = plan.current ? plan.current : update_;
  view_.current_revision = current_->meta.name;
  view_.update_revision = update_->meta.name;
  return {};
}

Status Sync::ClaimPods() {
  Result<workloads::Pods> pods = pass_.ClaimPods();
  pods_known_ = pods.has_value();
  if (!pods) return pods.error();
  pods_ = std::move(*pods);
  view_.SetMembers(pods_);
  return {};
}

// A dry run has changed nothing, and goes on as if its adoptions had been sent.
void Sync::Recount() {
  if (world_.client.dry_run()) return;
  pods_ = pass_.pods().Recount();
  view_.SetMembers(pods_);
  view_.claims = world_.claims.Lookup(*set_);
}

Status Sync::RunStages() {
  Status status = world_.claims.ClearDoubts(*set_, stop_);
  view_.claims = world_.claims.Lookup(*set_);
  for (size_t index = 0; index < kStages.size() && status.ok();) {
    view_.now = world_.clock.WallNow();
    Work work = PlanStage(kStages.at(index), view_);
    const bool acts = !work.batches.empty();
    if (acts && (work.creates() ? !pass_.pods().confirmed() : pass_.pods_in_doubt())) {
      status = pass_.ConfirmPods();
      if (status.ok()) status = ClaimPods();
      index = 0;
      continue;
    }
    for (size_t batch = 0; batch < work.batches.size() && status.ok(); ++batch) {
      status = RunBatch(work.batches[batch]);
    }
    if (acts) Recount();
    if (kStages.at(index) == Stage::kFreeClaims) claims_free_ = status.ok();
    if (work.more && status.ok() && !world_.client.dry_run()) {
      world_.all.with_pods.queue().Add(set_->meta.key());
    }
    index = work.stops ? kStages.size() : index + 1;
  }
  return status;
}

// The set is read after the claims, as the last thing before pods are deleted.
Status Sync::RunBatch(std::vector<Task>& batch) {
  std::vector<const Task*> deletions;
  for (const Task& task : batch) {
    if (task.kind == Task::Kind::kDelete) deletions.push_back(&task);
    if (task.kind != Task::Kind::kCreate) continue;
    if (Status status = ReadTemplate(RevisionFor(task.ordinal)); !status.ok()) return status;
  }
  std::vector<char> prepared(batch.size());
  const auto prepare = [&](size_t index) {
    Status outcome = Prepare(batch[index]);
    prepared[index] = outcome.ok() ? 1 : 0;
    return outcome;
  };
  Status status = workloads::SendAll(batch.size(), prepare, stop_);
  std::erase_if(deletions, [&](const Task* task) {
    return prepared[static_cast<size_t>(task - batch.data())] == 0;
  });
  if (deletions.empty()) return status;
  Status deleted = world_.claims.ConfirmSet(*set_, stop_);
  if (deleted.ok()) {
    deleted = workloads::SendAll(
        deletions.size(), [&](size_t index) { return Delete(*deletions[index]); }, stop_);
  }
  return status.ok() ? deleted : status;
}

Status Sync::ReadTemplate(const RevisionPtr& revision) {
  const api::ObjectMeta& meta = revision->meta;
  if (templates_.contains(meta.name)) return {};
  // A dry run has only pretended to create it.
  if (meta.uid.empty()) {
    templates_.emplace(meta.name, pass_.pods().json()["spec"]["template"]);
    return {};
  }
  const auto live =
      client::DynamicClient(world_.client).Get<api::ControllerRevision>(meta.key(), stop_);
  if (live ? live->typed->meta.uid != meta.uid : live.error().ProvesAbsent(meta.name)) {
    world_.all.revisions().RecordAbsence(revision);
    return Failed(StrCat("its revision ", meta.name, " is gone"));
  }
  if (live) templates_.emplace(meta.name, live->json["data"]["spec"]["template"]);
  return live.status();
}

Status Sync::Prepare(Task& task) {
  ClaimControl& claims = world_.claims;
  if (task.kind == Task::Kind::kCreate) return Create(task);
  if (task.kind == Task::Kind::kTend) return Tend(task);
  if (task.kind == Task::Kind::kFreeClaims)
    return claims.Align(*set_, task, Alignment::kFree, stop_);
  // However stale the cache, a pod takes along only the claims that are to go with it.
  Result<Claims> live = claims.Read(*set_, task.ordinal, stop_);
  if (!live) return live.error();
  task.claims = std::move(*live);
  return claims.Align(*set_, task, Alignment::kFull, stop_);
}

Status Sync::Create(Task& task) {
  const Symbol& revision = RevisionFor(task.ordinal)->meta.name;
  const Result<JsonValue> pod = MakePod(*set_, task.ordinal, templates_.at(revision), revision);
  if (!pod) return pod.error();
  Result<Claims> live = world_.claims.Read(*set_, task.ordinal, stop_);
  Status status = live.status();
  if (live) {
    task.claims = std::move(*live);
    if (AwaitsCollection(*set_, task.ordinal, task.claims)) return {};
    status = world_.claims.Ensure(*set_, pass_.pods().json(), task, stop_);
  }
  if (status.ok()) {
    const Result<PodPtr> made = world_.all.pods().Record(
        pass_.pods().group(),
        client::DynamicClient(world_.client)
            .Create<api::Pod>(PodKey(*set_, task.ordinal), pod->ToJson(),
                              pass_.Reason(" has no pod with that ordinal"), stop_));
    // The name is another pod's, and only that pod's end frees it.
    if (made.status().IsConflict()) return Failed(made.error().message());
    status = made.status();
    task.pod = made.value_or(nullptr);
  }
  if (task.pod || PodControl::CreationFailed(status)) TellOfPod("create", task, status);
  task.tells_of_conflicts = true;
  return task.pod ? world_.claims.Align(*set_, task, Alignment::kFull, stop_) : status;
}

Status Sync::Tend(Task& task) {
  const Status ensured = task.ensures_claims
                             ? world_.claims.Ensure(*set_, pass_.pods().json(), task, stop_)
                             : Status();
  // A claim that the cache lacks is in the way. With that recorded, the retry succeeds.
  if (ensured.IsConflict()) std::ignore = world_.claims.Read(*set_, task.ordinal, stop_);
  Status status =
      ensured.ok() ? world_.claims.Align(*set_, task, Alignment::kFull, stop_) : ensured;
  if (!task.repairs) return status;
  if (!MountsItsClaims(*set_, *task.pod)) {
    if (status.ok()) status = Failed("it lacks the volume of a claim, and volumes cannot change");
    if (status.fault() != Fault::kCancelled) TellOfPod("update", task, status);
    return status;
  }
  if (!status.ok()) return status;
  const Result<PodPtr> stored = pass_.Label(task.pod, IdentityLabels(*set_, task.ordinal));
  if (stored ? *stored != nullptr : PodControl::DeletionFailed(stored.error())) {
    TellOfPod("update", task, stored.status());
  }
  return stored.status();
}

// Names are used again, so only the preconditions spare a successor.
Status Sync::Delete(const Task& task) {
  const api::Pod& pod = *task.pod;
  const std::string_view why = !IsWanted(*set_, task.ordinal) ? " no longer has that ordinal"
                               : pod.finished()               ? " replaces a pod that has ended"
                                                              : " has a new template";
  Status outcome = world_.all.pods().Delete(pod,
                                            {.uid = pod.meta.uid,
                                             .resource_version = pod.meta.resource_version,
                                             .reason = pass_.Reason(why)},
                                            stop_);
  if (outcome.ProvesAbsent(pod.meta.name)) return {};
  if (outcome.ok() ? !world_.client.dry_run() : PodControl::DeletionFailed(outcome)) {
    TellOfPod("delete", task, outcome);
  }
  return outcome;
}

void Sync::TellOfPod(std::string_view verb, const Task& task, const Status& outcome) {
  struct Reasons {
    std::string_view verb;
    std::string_view success;
    std::string_view failure;
  };
  static constexpr auto kReasons =
      std::to_array<Reasons>({{"create", "SuccessfulCreate", "FailedCreate"},
                              {"delete", "SuccessfulDelete", "FailedDelete"},
                              {"update", "SuccessfulUpdate", "FailedUpdate"}});
  const Reasons& reasons = *std::ranges::find(kReasons, verb, &Reasons::verb);
  const bool ok = outcome.ok();
  Tell(world_.events, *set_, ok ? client::kNormal : client::kWarning,
       ok ? reasons.success : reasons.failure,
       StrCat(verb, " Pod ", PodKey(*set_, task.ordinal).name, " in StatefulSet ", set_->meta.name,
              ok ? " successful" : " failed error: " + outcome.message()));
}

}  // namespace skiff::controller::statefulset
