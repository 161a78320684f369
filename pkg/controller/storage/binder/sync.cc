#include "pkg/controller/storage/binder/sync.h"

#include <algorithm>

namespace skiff::controller::binder {
namespace {

namespace annotation = storage::annotation;
using storage::AnnotationsOf;
using enum ClaimPlan::Action;

std::optional<Group> ClaimGroup(const Volume& volume) {
  if (!volume.claim) return std::nullopt;
  return storage::ByKey(volume.claim->key());
}

void SetMigratedTo(JsonValue& object, const Symbol& driver) {
  if (driver.empty()) return AnnotationsOf(object).Erase(annotation::kMigratedTo);
  AnnotationsOf(object).Set(annotation::kMigratedTo, Json(driver));
}

Status CorrectMigration(storage::Editor<Claim>& claim) {
  const Symbol driver = PlanMigratedTo(*claim.object());
  if (driver == claim->annotations.Get(annotation::kMigratedTo)) return {};
  return claim.Put([&](JsonValue& json) { SetMigratedTo(json, driver); },
                   "its annotation does not fit its provisioner");
}

Status CorrectMigration(storage::Editor<Volume>& volume) {
  const Symbol driver = PlanMigratedTo(*volume.object());
  const bool same_driver = driver == volume->annotations.Get(annotation::kMigratedTo);
  const SharedList<Symbol> finalizers = PlanFinalizers(*volume.object());
  if (same_driver && finalizers == volume->meta.finalizers) return {};
  return volume.Put(
      [&](JsonValue& json) {
        if (!same_driver) SetMigratedTo(json, driver);
        json.Edit("metadata").Set("finalizers", Json::ArrayOf(finalizers));
      },
      "its annotation or finalizers do not fit its provisioner");
}

Status SetPhase(storage::Editor<Volume>& volume, std::string_view phase,
                std::string_view message = "") {
  return volume.Put(
      [&](JsonValue& json) {
        json.Edit("status").Set("phase", Json(phase)).Set("message", Json(message));
      },
      StrCat("it is ", phase), "status");
}

// For Pending and Lost.
Status SetPhase(storage::Editor<Claim>& claim, std::string_view phase) {
  return claim.Put(
      [&](JsonValue& json) {
        JsonValue& status = json.Edit("status").Set("phase", Json(phase));
        for (const char* field : {"accessModes", "capacity", "currentVolumeAttributesClassName"})
          status.Erase(field);
      },
      StrCat("it is ", phase), "status");
}

Status PointAtClaim(storage::Editor<Volume>& volume, const Claim& claim) {
  return volume.Put(
      [&](JsonValue& json) {
        json.Edit("spec").Set("claimRef",
                              api::ToJson(api::ReferenceTo(Claim::kResource, claim.meta)));
        if (!IsReservedFor(*volume.object(), claim) &&
            !volume->annotations.Has(annotation::kByController)) {
          AnnotationsOf(json).Set(annotation::kByController, Json("yes"));
        }
      },
      StrCat("it goes to the claim ", claim.meta.key().ToString()));
}

Status PointAtVolume(storage::Editor<Claim>& claim, const Volume& volume) {
  return claim.Put(
      [&](JsonValue& json) {
        if (claim->volume_name.empty()) {
          json.Edit("spec").Set("volumeName", Json(volume.meta.name));
          AnnotationsOf(json).Set(annotation::kByController, Json("yes"));
        }
        AnnotationsOf(json).Set(annotation::kCompleted, Json("yes"));
      },
      StrCat("it gets the volume ", volume.meta.name));
}

Status SetBound(storage::Editor<Claim>& claim, const Volume& volume) {
  return claim.Put(
      [&](JsonValue& json) {
        JsonValue& status = json.Edit("status");
        status.Set("phase", Json("Bound")).Set("accessModes", Json::ArrayOf(volume.access_modes));
        // From then on these belong to the resizer.
        if (claim->phase != "Bound")
          status.Set("capacity", Json::Object({{"storage", InitialCapacity(volume)}}));
        if (claim->phase == "Pending") {
          status.Set("currentVolumeAttributesClassName",
                     volume.attributes_class.empty() ? Json(nullptr) : volume.attributes_class);
        }
      },
      "it is Bound", "status");
}

}  // namespace

Sync::Sync(Context& context, bool provisioning)
    : client_(context.client),
      events_(context.events),
      provisioning_(provisioning),
      claims_(context),
      volumes_(context, "claim", &ClaimGroup, {}),
      classes_(context),
      claims_by_volume_(storage::IndexClaimsByVolume(claims_.cache())),
      pods_by_claim_(storage::IndexPodsByClaim(context.Require<api::Pod>())),
      provisions_(context, "provision"),
      deletions_(context, "delete"),
      defaultings_(context.metrics.GetCounter(
          {.name = "retroactive_storageclass_total",
           .help = "Attempts to give the default class to a claim without any."})),
      failed_defaultings_(context.metrics.GetCounter(
          {.name = "retroactive_storageclass_errors_total",
           .help = "Failed attempts to give the default class to a claim without any."})) {
  volumes_.cache().AddHandler([this](const Volume* before, const Volume* after) {
    Refile((after != nullptr ? after : before)->meta.name);
  });
}

void Sync::Refile(const Symbol& volume_name) {
  const MutexLock lock(mutex_);
  market_.SetVolume(volume_name, volumes_.Find({.name = volume_name}));
}

api::Ptr<Claim> Sync::NextTaker(const Symbol& volume_name) {
  const MutexLock lock(mutex_);
  return market_.UnparkFor(volume_name);
}

template <class T>
void Sync::Record(const T& object, const Notice& notice) {
  events_.Record({.object = api::ReferenceTo(T::kResource, object.meta),
                  .type = notice.type,
                  .reason = notice.reason,
                  .message = notice.message});
}

Status Sync::SyncClaim(const api::ObjectKey& key, const std::stop_token& stop) {
  {
    const MutexLock lock(mutex_);
    market_.Unpark(key);
  }
  ClaimEditor claim(client_, claims_, claims_.Find(key), stop);
  if (!claim.object()) {
    provisions_.Drop(key);
    return {};
  }
  if (Status corrected = CorrectMigration(claim); !corrected.ok()) return corrected;

  const api::Ptr<Claim> basis = claim.object();
  ClaimFacts facts = Gather(basis);
  if (Status read = ConfirmFacts(*basis, PlanClaim(*basis, facts).action, facts, stop); !read.ok())
    return read;
  const ClaimPlan plan = PlanClaim(*basis, facts);
  Status status = ApplyToClaim(claim, plan, facts.volume, stop);
  if (!status.ok() && !status.IsConflict()) provisions_.CountError(key);
  if (status.ok() && plan.action == kBind) provisions_.Finish(key);
  if (status.ok() && plan.notice) Record(*basis, *plan.notice);
  return status;
}

ClaimFacts Sync::Gather(const api::Ptr<Claim>& claim) {
  ClaimFacts facts{.provisioning = provisioning_};
  if (!claim->volume_name.empty()) {
    facts.volume = volumes_.Find({.name = claim->volume_name});
    return facts;
  }
  const cache::IndexKey key = storage::ByKey(claim->meta.key());
  facts.storage_class = classes_.Find({.name = claim->storage_class()});
  {
    const MutexLock lock(mutex_);
    const bool takes_free = TakesFreeVolume(*claim, facts.storage_class.get());
    facts.volume =
        ChooseVolume(*claim, volumes_.Lookup(key), takes_free ? BestFreeVolume(*claim) : nullptr);
    if (facts.volume) return facts;
    if (takes_free) market_.Park(claim);
  }
  if (!claim->storage_class_name) facts.default_class = DefaultClass(classes_.List());
  for (const api::Ptr<api::Pod>& pod : pods_by_claim_.Lookup(key)) {
    if (pod->node_name.empty() && !pod->terminated())
      facts.unscheduled_pods.push_back(pod->meta.name);
  }
  return facts;
}

// A volume that has lost its claimRef still holds the data of a completed claim that names it. It
// leaves the market until its next pass, which any change of that claim brings about.
api::Ptr<Volume> Sync::BestFreeVolume(const Claim& claim) {
  const auto completed = [](const api::Ptr<Claim>& owner) {
    return owner->annotations.Has(annotation::kCompleted);
  };
  while (api::Ptr<Volume> volume = market_.BestVolume(claim)) {
    if (std::ranges::none_of(ClaimsNaming(*volume), completed)) return volume;
    market_.SetVolume(volume->meta.name, nullptr);
  }
  return nullptr;
}

Status Sync::ConfirmFacts(const Claim& claim, ClaimPlan::Action action, ClaimFacts& facts,
                          const std::stop_token& stop) {
  if (action == kLose && !claim.volume_name.empty()) {
    const auto volume = storage::ReadLive(volumes_, {.name = claim.volume_name}, stop);
    if (!volume) return volume.error();
    facts.volume = *volume;
  } else if (action == kSetClass) {
    const auto classes = client_.List<api::StorageClass>({}, stop);
    if (!classes) return classes.error();
    facts.default_class = DefaultClass(*classes);
  } else if (action == kBind && claim.volume_name.empty() && !facts.volume->claim &&
             !facts.storage_class && !claim.storage_class().empty()) {
    const api::ObjectKey key{.name = claim.storage_class()};
    const auto storage_class = storage::ReadLive(classes_, key, stop);
    // The old annotation may hold what can be no object's name.
    if (!storage_class && storage_class.error().fault() != Fault::kInvalid)
      return storage_class.error();
    if (storage_class && !TakesFreeVolume(claim, storage_class->get()))
      return storage::Outdated(key);
  }
  return {};
}

Status Sync::ApplyToClaim(ClaimEditor& claim, const ClaimPlan& plan, const api::Ptr<Volume>& volume,
                          const std::stop_token& stop) {
  switch (plan.action) {
    case kNone:
      break;
    case kBind:
      return Bind(claim, volume, stop);
    case kMakePending:
      return SetPhase(claim, "Pending");
    case kLose:
      return SetPhase(claim, "Lost");
    case kSetClass: {
      defaultings_.Increment();
      Status status = claim.Put(
          [&](JsonValue& json) { json.Edit("spec").Set("storageClassName", Json(plan.value)); },
          StrCat("it has no class, and the default is ", plan.value));
      if (!status.ok()) failed_defaultings_.Increment();
      return status;
    }
    case kProvision:
      provisions_.Begin(claim->meta.key(), plan.value);
      if (claim->annotations.Get(annotation::kProvisioner) == plan.value) break;
      return claim.Put(
          [&](JsonValue& json) {
            AnnotationsOf(json)
                .Set(annotation::kProvisioner, Json(plan.value))
                .Set(annotation::kBetaProvisioner, Json(plan.value));
          },
          StrCat("it needs a volume from ", plan.value));
  }
  return {};
}

Status Sync::Bind(ClaimEditor& claim, const api::Ptr<Volume>& chosen, const std::stop_token& stop) {
  const Binding binding = PlanBinding(*claim.object(), *chosen);
  if (binding == Binding()) return {};
  // Both, whichever is written: a claim must not name a volume that has gone to another since.
  VolumeEditor volume(client_, volumes_, chosen, stop);
  Status status = volume.Confirm();
  if (status.ok()) status = claim.Confirm();
  if (status.ok() && binding.volume) {
    status = PointAtClaim(volume, *claim.object());
    // If it has landed, the next pass must not take a second volume.
    if (LeavesDoubt(status)) (void)volumes_.Get(chosen->meta.key(), stop);
  }
  if (status.ok() && binding.volume_status) status = SetPhase(volume, "Bound");
  Refile(chosen->meta.name);
  if (status.ok() && binding.claim) status = PointAtVolume(claim, *volume.object());
  if (status.ok() && binding.claim_status) status = SetBound(claim, *volume.object());
  return status;
}

Status Sync::SyncVolume(const api::ObjectKey& key,
                        const std::function<void(const api::ObjectKey&)>& queue_claim,
                        const std::stop_token& stop) {
  VolumeEditor volume(client_, volumes_, volumes_.Find(key), stop);
  if (!volume.object()) {
    deletions_.Finish(key);
    return {};
  }
  if (Status corrected = CorrectMigration(volume); !corrected.ok()) return corrected;

  const api::Ptr<Volume> basis = volume.object();
  api::Ptr<Claim> claim = basis->claim ? claims_.Find(basis->claim->key()) : nullptr;
  if (NeedsLiveClaim(*basis, claim.get())) {
    const auto live = storage::ReadLive(claims_, basis->claim->key(), stop);
    if (!live) return live.error();
    claim = *live;
  }
  const VolumePlan plan = PlanVolume(*basis, claim.get());
  if (plan.queue_claim) queue_claim(claim->meta.key());
  if (plan.mode_mismatch) {
    Record(*basis, {client::kWarning, "VolumeMismatch",
                    StrCat("Cannot bind PersistentVolume to requested PersistentVolumeClaim \"",
                           claim->meta.name, "\" due to incompatible volumeMode.")});
    Record(*claim, {client::kWarning, "VolumeMismatch",
                    StrCat("Cannot bind PersistentVolume \"", key.name,
                           "\" to requested PersistentVolumeClaim due to incompatible "
                           "volumeMode.")});
  }
  if (plan.awaits_deletion) {
    const api::Ptr<api::StorageClass> known = classes_.Find({.name = basis->storage_class()});
    deletions_.Begin(key, known ? ProvisionerOf(*known) : Symbol("N/A"));
  } else {
    deletions_.Drop(key);
  }
  Status status = ApplyToVolume(volume, plan);
  if (!status.ok() && !status.IsConflict()) deletions_.CountError(key);
  Refile(key.name);
  if (IsFree(*volume.object())) queue_claim(key);
  return status;
}

Status Sync::ApplyToVolume(VolumeEditor& volume, const VolumePlan& plan) {
  Status status;
  if (plan.unbind != VolumePlan::Unbind::kNo) {
    status = volume.Put(
        [&](JsonValue& json) {
          if (plan.unbind == VolumePlan::Unbind::kUid)
            return json.Edit("spec").Edit("claimRef").Erase("uid");
          json.Edit("spec").Erase("claimRef");
          AnnotationsOf(json).Erase(annotation::kByController);
        },
        "its claim has another volume");
  }
  if (status.ok() && !plan.phase.empty()) status = SetPhase(volume, plan.phase);
  if (status.ok() && plan.failure) {
    status = SetPhase(volume, "Failed", plan.failure->message);
    if (status.ok()) Record(*volume.object(), *plan.failure);
  }
  return status;
}

}  // namespace skiff::controller::binder
