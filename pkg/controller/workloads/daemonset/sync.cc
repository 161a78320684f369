#include "pkg/controller/workloads/daemonset/sync.h"

#include <algorithm>

#include "pkg/controller/workloads/batches.h"

namespace skiff::controller::daemonset {
namespace {

using revisioned::RevisionPtr;
using revisioned::Revisions;
using workloads::PodPtr;

// More are read in one list.
constexpr size_t kMostNodesReadSingly = 10;

std::string WordsFor(const Step& step) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {" has no pod on ", " has an outdated pod on ", " has replaced it on ",
       " has another pod on ", " has a succeeded pod on ", " has a failed pod on ",
       " does not belong on "});
  return StrCat(kWords.at(std::to_underlying(step.cause)), step.node);
}

}  // namespace

workqueue::Outcome Sync::Run() {
  const bool overdue = world_.all.pods().UntilOverdue(pass_.pods().group()) == 0s;
  Status status = ledger_.TakeDemandForClaims() || overdue ? ClaimPods() : Status();
  if (status.ok()) status = FindRevision();
  if (!status.ok()) return pass_.End(status);

  status = ManagePods();
  if (status.ok()) status = TrimHistory();
  // A pass that could not claim does not know its pods.
  if (!status.ok() && pass_.pods().has_unclaimed()) {
    ledger_.DemandClaims();
    return pass_.End(status);
  }
  Ledger::Survey survey = ledger_.TakeSurvey(set_, hash_);
  // No event need follow for steps beyond one pass, or for a wait that has ended during this one.
  if (status.ok() && !survey.plan.empty() && !world_.client.dry_run()) {
    world_.all.with_pods.queue().Add(set_->meta.key());
  }
  const Status written = pass_.WriteStatus(std::move(survey.status), "its counts are out of date");
  return pass_.End(status.ok() ? written : status, survey.expires);
}

Status Sync::ClaimPods() {
  const Result<workloads::Pods> pods = pass_.ClaimPods();
  if (pods) {
    ledger_.NoteAllPods(*pods);
  } else {
    ledger_.DemandClaims();
  }
  return pods.status();
}

// A list that went through leaves the set trusted, so the ledger must hear of it whatever follows.
Status Sync::ConfirmPods() {
  Status status = pass_.ConfirmPods();
  if (!pass_.pods().has_unclaimed()) return status;
  if (status.ok()) return ClaimPods();
  ledger_.DemandClaims();
  return status;
}

Status Sync::FindRevision() {
  Result<Revisions> revisions =
      pass_.ClaimRevisions([&](const Revisions& all) { return PlanHistory(*set_, all).writes(); });
  if (!revisions) return revisions.error();
  for (const RevisionPtr& revision : PlanHistory(*set_, *revisions).unlabelled) {
    const Result<RevisionPtr> labelled =
        pass_.Label(revision, Json::Object({{api::kRevisionHashLabel, revision->meta.name}}));
    if (!labelled) return labelled.error();
    std::ranges::replace(*revisions, revision, *labelled);
  }
  const HistoryPlan plan = PlanHistory(*set_, *revisions);
  if (!plan.current) return CreateRevision(plan.number);
  revision_ = plan.current;
  hash_ = HashOfRevision(*revision_);
  Status status = plan.duplicates.empty() ? Status() : MergeRevisions(plan.duplicates);
  if (!status.ok() || revision_->number == plan.number) return status;
  return pass_.Renumber(revision_, plan.number);
}

Status Sync::CreateRevision(std::int64_t number) {
  const std::int32_t collisions = set_->status.collision_count.value_or(0);
  const Result<RevisionPtr> made = pass_.CreateRevision(
      {.hash_label = api::kRevisionHashLabel, .number = number, .collisions = collisions});
  if (!made) return made.error();
  if (*made) {
    revision_ = *made;
    hash_ = HashOfRevision(*revision_);
    return {};
  }
  api::DaemonSetStatus status = set_->status;
  status.collision_count = collisions + (collisions < INT32_MAX ? 1 : 0);
  const Status written = pass_.WriteStatus(std::move(status), "its revision's name is taken");
  return written.ok() ? workloads::Outdated("its revision's name is taken") : written;
}

// Pods of an older template keep their hash, or they would never be updated.
Status Sync::MergeRevisions(const Revisions& duplicates) {
  Status status = pass_.pods_in_doubt() ? ConfirmPods() : Status();
  if (!status.ok()) return status;
  workloads::Pods pods = pass_.pods().Recount();
  std::erase_if(pods, [&](const PodPtr& pod) {
    const Symbol hash = pod->labels.Get(api::kRevisionHashLabel);
    return hash == hash_ || std::ranges::none_of(duplicates, [&](const RevisionPtr& duplicate) {
             return HashOfRevision(*duplicate) == hash;
           });
  });
  const auto relabel = [&](size_t index) {
    const Status outcome =
        pass_.Label(pods[index], Json::Object({{api::kRevisionHashLabel, hash_}})).status();
    ledger_.NotePod(*pods[index]);
    return outcome.ProvesAbsent(pods[index]->meta.name) ? Status() : outcome;
  };
  status = workloads::SendAll(pods.size(), relabel, stop_);
  return status.ok() ? pass_.DeleteAll(duplicates, " has another of the same template") : status;
}

Status Sync::ManagePods() {
  Result<Plan> plan = ConfirmedPlan();
  if (!plan) return plan.error();
  const Status created = Create(std::move(plan->creations));
  const Status deleted = workloads::SendAll(
      plan->deletions.size(), [&](size_t index) { return Delete(plan->deletions[index]); }, stop_);
  return deleted.ok() ? created : deleted;
}

Result<Plan> Sync::ConfirmedPlan() {
  for (;;) {
    Plan plan = ledger_.TakeSurvey(set_, hash_).plan;
    std::vector<Symbol> unread;
    for (const Step& step : plan.deletions) {
      const bool read = all_nodes_read_ || nodes_read_.contains(step.node);
      if (step.cause == Cause::kNodeUnfit && !read && !std::ranges::contains(unread, step.node)) {
        unread.push_back(step.node);
      }
    }
    if (plan.empty()) return plan;
    const bool confirmed = pass_.pods().confirmed();
    if (confirmed && unread.empty()) return plan;
    const Status status = confirmed ? ReadNodes(unread) : ConfirmPods();
    if (!status.ok()) return status;
  }
}

Status Sync::ReadNodes(const std::vector<Symbol>& names) {
  if (nodes_read_.size() + names.size() > kMostNodesReadSingly) {
    Status status = ReadNodesLive({});
    all_nodes_read_ = status.ok();
    ledger_.NoteAllNodes();
    return status;
  }
  for (const Symbol& name : names) {
    if (Status status = ReadNodesLive(name); !status.ok()) return status;
    nodes_read_.insert(name);
    ledger_.NoteNode(name, world_.nodes.Find({.name = name}).get());
  }
  return {};
}

// The stock role may list nodes, but not get one.
Status Sync::ReadNodesLive(const Symbol& only) {
  Overlay<api::Node>& nodes = world_.nodes;
  const auto known = only.empty() ? nodes.List() : std::vector{nodes.Find({.name = only})};
  const auto live = world_.client.List<api::Node>(
      {.fields = only.empty() ? "" : StrCat("metadata.name=", only)}, stop_);
  if (!live) return live.error();
  std::unordered_set<Symbol> listed;
  for (const api::Ptr<api::Node>& node : *live) {
    listed.insert(node->meta.name);
    std::ignore = nodes.Record(node);
  }
  for (const api::Ptr<api::Node>& node : known) {
    if (node && !listed.contains(node->meta.name)) nodes.RecordAbsence(node);
  }
  return {};
}

Status Sync::Create(std::vector<Step> steps) {
  if (steps.empty()) return {};
  const Result<JsonValue> common = CommonPod(*set_, pass_.pods().json()["spec"]["template"], hash_);
  if (!common) return common.error();
  // Each retry starts with another node, so that one whose pod is refused holds up no other.
  const int failures = world_.all.with_pods.queue().Failures(set_->meta.key());
  std::ranges::rotate(steps, steps.begin() + (failures % std::ssize(steps)));
  const auto create = [&](size_t index) {
    const Step& step = steps[index];
    const Result<PodPtr> made = world_.pod_control.CreateAndGet(
        set_->meta, PodForNode(*common, step.node), pass_.Reason(WordsFor(step)), stop_);
    if (made && *made) ledger_.NotePod(**made);
    return made.status();
  };
  return workloads::SendWithSlowStart(steps.size(), create, stop_);
}

Status Sync::Delete(const Step& step) {
  const api::ObjectMeta& meta = step.pod->meta;
  if (step.cause == Cause::kFailed || step.cause == Cause::kSucceeded) {
    const bool failed = step.cause == Cause::kFailed;
    world_.events.Record({.object = api::ReferenceTo(api::DaemonSet::kResource, set_->meta),
                          .type = failed ? client::kWarning : client::kNormal,
                          .reason = failed ? "FailedDaemonPod" : "SucceededDaemonPod",
                          .message = StrCat("Found ", ToLower(step.pod->phase), " daemon pod ",
                                            meta.ns, '/', meta.name, " on node ", step.node,
                                            ", will try to ", failed ? "kill" : "delete", " it")});
  }
  // The ledger hears of no version that differs only in what we do not cache.
  const PodPtr latest = world_.all.pods().Find(meta.key());
  const api::Pod& pod = latest && *latest == *step.pod ? *latest : *step.pod;
  Status outcome = world_.pod_control.Delete(set_->meta, pod, pass_.Reason(WordsFor(step)), stop_);
  if (outcome.ok() && step.cause == Cause::kFailed) ledger_.NoteKill(step.node);
  ledger_.NotePod(pod);
  return outcome;
}

Status Sync::TrimHistory() {
  Status status = pass_.TrimHistory([&](const Revisions& revisions) {
    if (pass_.pods().has_unclaimed()) ledger_.NoteAllPods(pass_.pods().Recount());
    return PlanTrimming(*set_, revisions, revision_->meta.name,
                        std::bind_front(&Ledger::IsOnAPod, &ledger_));
  });
  if (pass_.pods().has_unclaimed()) ledger_.DemandClaims();
  return status;
}

}  // namespace skiff::controller::daemonset
