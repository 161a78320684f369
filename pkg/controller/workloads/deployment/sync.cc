#include "pkg/controller/workloads/deployment/sync.h"

#include <algorithm>
#include <set>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/deployment/templates.h"

namespace skiff::controller::deployment {
namespace {

using workloads::Outdated;

// A comparison and a confirmation, and room for a change during each.
constexpr int kMostReadings = 5;
// Two connections may lead to servers of two versions. But a proxy that closes each after one reply
// must not stop every rollout.
constexpr int kMostComparisons = 5;

std::int64_t CollisionsOf(const api::Deployment& deployment) {
  return deployment.status.collision_count.value_or(0);
}

}  // namespace

workqueue::Outcome Sync::Run() {
  Status status = Prepare();
  if (status.ok() && NeedsRefresh()) status = Refresh();
  bool waits = false;
  if (status.ok() && step_.needs_old_pods_gone) {
    status = ConfirmOldPodsGone();
    waits = !status.ok();
  }
  if (status.ok() && step_.create) status = CreateSet(*step_.create);
  if (workloads::IsNamespaceTerminating(status)) return pass_.End({});
  if (status.ok() && step_.rolls_back) return pass_.End(RollBack());
  if (status.ok()) status = ResizeAndPrune();
  // A creation starts the deadline, which no later pass would know, and a wait may outlast it.
  if (!status.ok() && !created_ && !waits) return pass_.End(status);

  const Time now = shared_.clock.WallNow();
  const api::DeploymentStatus planned =
      PlanStatus(deployment(), sets_,
                 {.created_new_set = created_, .judges_progress = step_.judges_progress}, now);
  const Status written = WriteStatus(planned);
  return pass_.End(status.ok() ? written : status, step_.judges_progress
                                                       ? UntilDeadline(deployment(), planned, now)
                                                       : std::nullopt);
}

Status Sync::Prepare() {
  for (int readings = 0; readings < kMostReadings; ++readings) {
    if (Status claimed = ClaimSets(); !claimed.ok()) return claimed;
    const std::optional<Symbol> new_uid =
        presumed_new_ ? presumed_new_ : shared_.verdicts.Find(deployment(), sets_.all);
    sets_.new_uid = new_uid.value_or(Symbol());
    if (new_uid) Plan();
    // Only the comparison reads the Deployment as JSON.
    const bool compared = !pass_.json().IsNull() && pass_.confirmed();
    Status status;
    if (!new_uid || ((step_.create || step_.rolls_back) && !compared)) {
      status = CompareLive();
    } else if ((step_.writes() || NeedsRefresh()) && !pass_.confirmed()) {
      status = pass_.Confirm();
    } else {
      return {};
    }
    if (!status.ok()) return status;
  }
  return Outdated("its ReplicaSets keep changing");
}

Status Sync::ClaimSets() {
  Result<std::vector<SetPtr>> claimed = pass_.ClaimAll();
  if (!claimed) return claimed.error();
  sets_ = {.all = std::move(*claimed)};
  std::ranges::sort(sets_.all, IsOlder);
  return {};
}

// A false difference restarts every pod, and the cache may hold a set from before an upgrade of the
// API server beside a Deployment from after it.
Status Sync::CompareLive() {
  for (int attempt = 1;; ++attempt) {
    const Result<bool> one_server = ReadTemplates();
    const Result<Symbol> equal = one_server ? FindEqualSet() : one_server.error();
    if (!equal) return equal.error();
    if (!equal->empty() || sets_.all.empty() || *one_server || attempt == kMostComparisons) {
      sets_.new_uid = *equal;
      if (!presumed_new_) shared_.verdicts.Remember(deployment(), sets_);
      return {};
    }
  }
}

Result<bool> Sync::ReadTemplates() {
  const Result<client::UnstructuredList> list =
      client::DynamicClient(shared_.client).List<api::ReplicaSet>(pass_.selection(), stop_);
  Status status = list ? pass_.ConfirmWith(list->typed) : list.error();
  if (status.ok()) status = ClaimSets();
  if (!status.ok()) return status;
  templates_.clear();
  for (size_t i = 0; i < list->json.size(); ++i) {
    const auto& listed = static_cast<const api::ReplicaSet&>(*list->typed.items[i]);
    const SetPtr claimed = sets_.Find(listed.meta.uid);
    if (claimed && claimed->generation == listed.generation) {
      templates_.emplace(listed.meta.uid, TemplateOf(list->json[i]));
    }
  }
  if (templates_.size() != sets_.all.size()) return Outdated("a ReplicaSet has just changed");
  return list->connection == pass_.json_connection();
}

Result<Symbol> Sync::FindEqualSet() {
  const JsonValue& wanted = TemplateOf(pass_.json());
  for (const SetPtr& set : sets_.all) {
    if (AreEqualTemplates(wanted, templates_.at(set->meta.uid))) return set->meta.uid;
  }
  const Symbol& name = deployment().meta.name;
  const std::string own_name = NameOfSet(name, HashTemplate(wanted, CollisionsOf(deployment())));
  const auto holder = std::ranges::find_if(
      sets_.all, [&](const SetPtr& set) { return set->meta.name == own_name; });
  if (holder == sets_.all.end()) return Symbol();

  // It may be ours, changed by admission. Then admission would do the same to another.
  const std::string hash = HashTemplate(wanted, CollisionsOf(deployment()) + 1);
  const JsonValue probe = MakeSet(deployment(), pass_.json(), hash, (*holder)->replicas, 1);
  const Result<JsonValue> admitted =
      client::DynamicClient(shared_.client)
          .Rehearse(api::ReplicaSet::kResource,
                    {.ns = deployment().meta.ns, .name = NameOfSet(name, hash)}, probe.ToJson(),
                    "only to see what admission makes of its template", stop_);
  const Symbol& uid = (*holder)->meta.uid;
  // A full quota would refuse a real one too, and must not stop the scaling of this one.
  if (admitted.status().code() == 403) {
    presumed_new_ = uid;
    return uid;
  }
  if (!admitted && admitted.error().api().reason != "AlreadyExists") return admitted.error();
  const bool same = admitted && (admitted->IsNull() ||
                                 AreEqualTemplates(TemplateOf(*admitted), templates_.at(uid)));
  return same ? uid : Symbol();
}

void Sync::Plan() {
  const auto has_unfinished_pod = [&](const SetPtr& set) {
    return !std::ranges::all_of(shared_.pods_by_controller.Lookup(ControlledBy(set->meta)),
                                &api::Pod::finished);
  };
  step_ =
      PlanStep(deployment(), sets_,
               deployment().recreates() && std::ranges::any_of(sets_.Old(), has_unfinished_pod));
}

Status Sync::ConfirmOldPodsGone() {
  const std::vector<SetPtr> old = sets_.Old();
  std::set<std::string> selectors{deployment().selector.ToString()};
  for (const SetPtr& set : old) {
    // An adopted set's pods need not have the labels that the set itself has.
    if (!deployment().selector.Matches(set->template_labels)) {
      selectors.insert(set->selector.ToString());
    }
  }
  for (const std::string& selector : selectors) {
    const Result<std::vector<api::Ptr<api::Pod>>> pods =
        shared_.client.List<api::Pod>({.ns = deployment().meta.ns, .labels = selector}, stop_);
    if (!pods) return pods.error();
    for (const api::Ptr<api::Pod>& pod : *pods) {
      const auto controls = [&](const SetPtr& set) { return IsControlledBy(pod->meta, set->meta); };
      if (!pod->finished() && std::ranges::any_of(old, controls)) {
        return Outdated("an old pod remains");
      }
    }
  }
  return {};
}

bool Sync::NeedsRefresh() const {
  const SetPtr fresh = sets_.New();
  return fresh && (fresh->min_ready_seconds != deployment().min_ready_seconds ||
                   !PlanRefresh(deployment(), sets_).empty());
}

Status Sync::Refresh() {
  return PatchSet(sets_.New(), PlanRefresh(deployment(), sets_),
                  Json::Object({{"minReadySeconds", deployment().min_ready_seconds}}),
                  StrCat("it has the template of Deployment ", deployment().meta.name));
}

Status Sync::CreateSet(std::int32_t size) {
  const std::string hash = HashTemplate(TemplateOf(pass_.json()), CollisionsOf(deployment()));
  const api::ObjectKey key{.ns = deployment().meta.ns,
                           .name = NameOfSet(deployment().meta.name, hash)};
  const JsonValue set = MakeSet(deployment(), pass_.json(), hash, size, NextRevision(sets_));
  if (!SelectsItsSet(deployment(), set)) {
    // It would be released at once, and followed by another, without end.
    return FailCreation(key, Invalid(StrCat("the selector rules out the label ",
                                            api::kTemplateHashLabel, '=', hash)));
  }
  const Result<SetPtr> made = shared_.deployments.dependents().Record(
      pass_.group(),
      client::DynamicClient(shared_.client)
          .Create<api::ReplicaSet>(
              key, set.ToJson(),
              StrCat("Deployment ", deployment().meta.name, " has a new template"), stop_));
  if (made && *made != nullptr) {
    created_ = true;
    sets_.Put(*made);
    sets_.new_uid = (*made)->meta.uid;
    TellScaled(**made, 0);
    Plan();
  }
  Status status = made.status();
  if (status.api().reason == "AlreadyExists") return ResolveNameClash(key);
  if (status.ok() || status.fault() == Fault::kCancelled ||
      workloads::IsNamespaceTerminating(status)) {
    return status;
  }
  return FailCreation(key, status);
}

Status Sync::FailCreation(const api::ObjectKey& key, Status status) {
  const std::string message =
      StrCat("Failed to create new replica set \"", key.name, "\": ", status.message());
  Tell(client::kWarning, "ReplicaSetCreateError", message);
  // The retry writes it again, if this fails.
  (void)WriteStatus(StatusAfterCreateError(deployment(), message, shared_.clock.WallNow()));
  return status;
}

Status Sync::ResolveNameClash(const api::ObjectKey& key) {
  const Result<SetPtr> holder = shared_.deployments.dependents().Get(key, stop_);
  if (!holder) return holder.error();
  // It has arrived since the comparison. The next pass compares it too.
  if (IsControlledBy((*holder)->meta, deployment().meta) && !sets_.Find((*holder)->meta.uid)) {
    return Outdated("its new ReplicaSet exists already");
  }
  const Status written = WriteStatus(StatusAfterCollision(deployment(), shared_.clock.WallNow()));
  return written.ok() ? Failed(StrCat("the name ", key.name, " is taken")) : written;
}

Status Sync::ResizeAndPrune() {
  for (const Resize& resize : step_.resizes) {
    const SetPtr before = sets_.Find(resize.set->meta.uid);
    Status status =
        PatchSet(before, SizeAnnotations(deployment()), Json::Object({{"replicas", resize.size}}),
                 StrCat("Deployment ", deployment().meta.name, " scales it to ", resize.size));
    if (!status.ok()) return status;
    TellScaled(*sets_.Find(before->meta.uid), before->replicas);
  }
  for (const SetPtr& set : step_.deletions) {
    Status status = shared_.deployments.dependents().Delete(
        *set,
        {.uid = set->meta.uid,
         .resource_version = set->meta.resource_version,
         .reason = StrCat("it is past the history limit of Deployment ", deployment().meta.name)},
        stop_);
    if (!status.ok() && !status.ProvesAbsent(set->meta.name)) return status;
  }
  return {};
}

// Never the whole set, so its template is never sent back.
Status Sync::PatchSet(const SetPtr& set, const api::StringMap& annotations, const Json& spec,
                      std::string reason) {
  Json changes = Json::Object();
  for (const auto& [key, value] : annotations) changes.Set(key, value);
  const Json metadata = Json::Object({{"uid", set->meta.uid},
                                      {"resourceVersion", set->meta.resource_version},
                                      {"annotations", changes}});
  const Result<SetPtr> stored =
      pass_.Patch(set, {.body = Json::Object({{"metadata", metadata}, {"spec", spec}}),
                        .reason = std::move(reason)});
  if (stored && *stored != nullptr) sets_.Put(*stored);
  return stored.status();
}

Status Sync::RollBack() {
  Rollback rollback = PlanRollback(deployment(), pass_.json(), sets_, templates_);
  const Result<api::Ptr<api::Deployment>> stored = shared_.deployments.owners().Record(
      client::DynamicClient(shared_.client)
          .Update<api::Deployment>(deployment().meta.key(), rollback.deployment.ToJson(),
                                   "an annotation asks for a rollback", stop_));
  if (stored && *stored != nullptr) {
    Tell(rollback.type, rollback.reason, std::move(rollback.message));
  }
  return stored.status();
}

Status Sync::WriteStatus(api::DeploymentStatus status) {
  api::StringMap annotations = deployment().annotations;
  const Symbol revision = sets_.New() ? sets_.New()->annotations.Get(kRevision) : Symbol();
  if (!revision.empty() && revision != annotations.Get(kRevision)) {
    annotations = annotations.With(kRevision, revision);
  }
  return pass_.WriteStatus(std::move(status), annotations, "it is out of date");
}

void Sync::Tell(std::string_view type, std::string_view reason, std::string message) {
  shared_.events.Record({.object = api::ReferenceTo(api::Deployment::kResource, deployment().meta),
                         .type = type,
                         .reason = reason,
                         .message = std::move(message)});
}

void Sync::TellScaled(const api::ReplicaSet& set, std::int32_t from) {
  if (set.replicas == from) return;
  Tell(client::kNormal, "ScalingReplicaSet",
       StrCat("Scaled ", set.replicas > from ? "up" : "down", " replica set ", set.meta.name,
              " from ", from, " to ", set.replicas));
}

}  // namespace skiff::controller::deployment
