#pragma once

// What DaemonSets and StatefulSets share: each owns pods, and ControllerRevisions of its templates.

#include <functional>
#include <memory>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/owner_pass.h"
#include "pkg/controller/workloads/pod_states.h"
#include "pkg/controller/workloads/revisioned/revisions.h"

namespace skiff::controller::revisioned {

// The sets of one kind, with their pods and revisions. Thread-safe.
template <class Set>
struct Sets {
  explicit Sets(Context& context)
      : sets(std::make_shared<Overlay<Set>>(context)),
        with_pods(context, sets),
        with_revisions(context, sets) {}

  void Wire(ControlLoop& loop, std::function<bool(const api::Pod&, const api::Pod&)> matters) {
    with_revisions.WireDependents(loop, nullptr);
    with_pods.Wire(loop, std::move(matters));
    // A set that was made again uses its predecessor's revision until that is collected.
    revisions().cache().AddHandler([this](const api::Object* before, const api::Object* after) {
      const api::OwnerReference* owner = after ? nullptr : ControllerOf(before->meta);
      if (owner == nullptr || owner->kind != Set::kResource.kind) return;
      const api::Ptr<Set> set = sets->cache().Find({.ns = before->meta.ns, .name = owner->name});
      if (set && set->meta.uid != owner->uid) with_pods.queue().Add(set->meta.key());
    });
  }

  Overlay<api::Pod>& pods() { return with_pods.dependents(); }
  Overlay<api::ControllerRevision>& revisions() { return with_revisions.dependents(); }

  const std::shared_ptr<Overlay<Set>> sets;
  workloads::Owners<Set, api::Pod> with_pods;
  workloads::Owners<Set, api::ControllerRevision> with_revisions;
};

// One pass over one version of a set. A live read that shows another version fails quietly, and the
// retry starts from what was read.
template <class Set>
class SetPass {
 public:
  using PodPass = workloads::OwnerPass<Set, api::Pod>;
  using RevisionPass = workloads::OwnerPass<Set, api::ControllerRevision>;

  struct Options {
    workloads::Claim (*claim_pod)(const Set&, const api::Pod&) = nullptr;
    workloads::Claim (*claim_revision)(const Set&, const api::ControllerRevision&) = nullptr;
  };

  SetPass(Sets<Set>& all, const api::Ptr<Set>& set, Options options, const std::stop_token& stop)
      : all_(all),
        set_(set),
        stop_(stop),
        pods_(all.with_pods, set, {.reads_json = true, .plan_claim = options.claim_pod}, stop),
        revisions_(all.with_revisions, set,
                   {.reads_json = true, .plan_claim = options.claim_revision}, stop) {}

  PodPass& pods() { return pods_; }
  bool pods_in_doubt() { return all_.pods().InDoubt(pods_.group()); }
  Result<workloads::Pods> ClaimPods() {
    Result<workloads::Pods> claimed = pods_.ClaimAll();
    const Status status = StillCurrent(claimed.status());
    return status.ok() ? claimed : status;
  }
  // Before a pod is created or deleted. Claim again.
  Status ConfirmPods() { return StillCurrent(pods_.Confirm()); }

  // Sorted. If `needs_proof` holds for those of the cache, they come from a live list instead.
  Result<Revisions> ClaimRevisions(const std::function<bool(const Revisions&)>& needs_proof) {
    Result<Revisions> claimed = revisions_.ClaimAll();
    Status status = StillCurrent(claimed.status());
    if (!status.ok()) return status;
    Revisions sorted = Sorted(std::move(*claimed));
    if (revisions_listed_ || !needs_proof(sorted)) return sorted;
    status = ConfirmRevisions();
    return status.ok() ? ClaimRevisions(needs_proof) : status;
  }

  struct NewRevision {
    std::string_view hash_label;
    std::int64_t number = 0;
    std::int32_t collisions = 0;
  };
  // Of the set's template. An identical one that has the name already will do; with another in the
  // way it returns null. A dry run's has no UID. REQUIRES, as do the next three: a live list.
  Result<RevisionPtr> CreateRevision(const NewRevision& wanted) {
    const std::string data =
        api::RevisionData(revisions_.json()["spec"]["template"], Set::kNumbers);
    const std::string hash = api::RevisionHash(data, wanted.collisions);
    auto sketch = std::make_shared<api::ControllerRevision>();
    sketch->meta.ns = set_->meta.ns;
    sketch->meta.name = StrCat(set_->meta.name.view().substr(0, kLongestNamePrefix), '-', hash);
    sketch->labels = {{.key = wanted.hash_label, .value = hash}};
    const api::ObjectKey key = sketch->meta.key();

    Result<RevisionPtr> made = all_.revisions().Record(
        revisions_.group(),
        client::DynamicClient(client()).template Create<api::ControllerRevision>(
            key, Manifest(*sketch, wanted.number, data), Reason(" has a new template"), stop_));
    if (made && *made == nullptr) return RevisionPtr(sketch);
    if (!made.status().IsConflict()) return made;
    Result<RevisionPtr> holder = client().template Get<api::ControllerRevision>(key, stop_);
    return !holder || (*holder)->digests.IsIdentical(set_->digests) ? holder : RevisionPtr();
  }

  Status Renumber(const RevisionPtr& revision, std::int64_t number) {
    const Json body = Json::Object({{"metadata", Preconditions(*revision)}, {"revision", number}});
    return revisions_.Patch(revision, {.body = body, .reason = Reason(" is rolled back")}).status();
  }

  // A dry run returns it as it was.
  Result<RevisionPtr> Label(const RevisionPtr& revision, const Json& labels) {
    Result<RevisionPtr> stored = revisions_.Patch(revision, LabelPatch(*revision, labels));
    return stored && *stored == nullptr ? revision : stored;
  }

  Status DeleteAll(const Revisions& revisions, std::string_view why) {
    for (const RevisionPtr& revision : revisions) {
      const api::ObjectMeta& meta = revision->meta;
      Status outcome = all_.revisions().Delete(
          *revision,
          {.uid = meta.uid, .resource_version = meta.resource_version, .reason = Reason(why)},
          stop_);
      if (!outcome.ok() && !outcome.ProvesAbsent(meta.name)) return outcome;
    }
    return {};
  }

  // Null in a dry run.
  Result<workloads::PodPtr> Label(const workloads::PodPtr& pod, const Json& labels) {
    return pods_.Patch(pod, LabelPatch(*pod, labels));
  }

  // Deletes those that `excess_of` picks from the sorted revisions, and picks again after the live
  // reads of both revisions and pods. Call it before WriteStatus, which gives the set a new
  // version.
  Status TrimHistory(const std::function<Revisions(const Revisions&)>& excess_of) {
    const auto excess = [&] { return excess_of(Sorted(revisions_.Recount())); };
    if (excess().empty()) return {};
    Status status = StillCurrent({});
    if (status.ok() && !revisions_listed_) status = ConfirmRevisions();
    if (status.ok() && pods_in_doubt()) status = ConfirmPods();
    return status.ok() ? DeleteAll(excess(), " is past its revisionHistoryLimit") : status;
  }

  Status WriteStatus(decltype(Set::status) status, std::string_view reason) {
    const Status current = StillCurrent({});
    return current.ok() ? pods_.WriteStatus(std::move(status), set_->annotations, reason) : current;
  }

  workqueue::Outcome End(Status status, std::optional<Duration> revisit = std::nullopt) {
    if (workloads::IsNamespaceTerminating(status)) status = {};
    const workqueue::Outcome history = revisions_.End(status, revisit);
    if (const auto* sooner = std::get_if<workqueue::Revisit>(&history)) revisit = sooner->delay;
    return pods_.End(std::move(status), revisit);
  }

  // For a write: "KIND NAME", and then `rest`.
  std::string Reason(std::string_view rest) const {
    return StrCat(Set::kResource.kind, ' ', set_->meta.name, rest);
  }

 private:
  static constexpr size_t kLongestNamePrefix = 223;

  client::Client& client() { return all_.with_pods.client(); }

  Status StillCurrent(Status status) const {
    const Symbol& version = set_->meta.resource_version;
    const bool same = pods_.owner().meta.resource_version == version &&
                      revisions_.owner().meta.resource_version == version;
    return same || !status.ok() ? std::move(status) : workloads::Outdated("it has changed");
  }

  // Two managers may give one template different names, so no 409 would stop a second revision.
  Status ConfirmRevisions() {
    all_.revisions().Distrust(revisions_.group());
    Status status = StillCurrent(revisions_.Confirm());
    revisions_listed_ = status.ok();
    return status;
  }

  static Json Preconditions(const api::Object& object) {
    return Json::Object(
        {{"uid", object.meta.uid}, {"resourceVersion", object.meta.resource_version}});
  }

  client::Patch LabelPatch(const api::Object& object, const Json& labels) const {
    return {.body = Json::Object({{"metadata", Preconditions(object).Set("labels", labels)}}),
            .reason = Reason(" labels it")};
  }

  Json Manifest(const api::ControllerRevision& sketch, std::int64_t number,
                const std::string& data) const {
    const JsonValue& set = revisions_.json();
    JsonValue labels = set["spec"]["template"]["metadata"]["labels"];
    for (const auto& [key, value] : sketch.labels) labels.Set(key, Json(value));
    const Json owner = api::ToJson(ControllerReference(Set::kResource, set_->meta));
    const Json metadata = Json::Object({{"name", sketch.meta.name},
                                        {"labels", labels.ToJson()},
                                        {"annotations", set["metadata"]["annotations"].ToJson()},
                                        {"ownerReferences", Json::Array({owner})}});
    return Json::Object({{"apiVersion", "apps/v1"},
                         {"kind", "ControllerRevision"},
                         {"metadata", metadata},
                         {"revision", number},
                         {"data", Json::Raw(data)}});
  }

  Sets<Set>& all_;
  const api::Ptr<Set> set_;
  const std::stop_token stop_;
  PodPass pods_;
  RevisionPass revisions_;
  bool revisions_listed_ = false;
};

}  // namespace skiff::controller::revisioned
