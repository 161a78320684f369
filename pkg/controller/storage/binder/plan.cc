#include "pkg/controller/storage/binder/plan.h"

#include <algorithm>
#include <tuple>

#include "pkg/api/storage/disks.h"
#include "pkg/base/strings.h"
#include "pkg/client/event_recorder.h"

namespace skiff::controller::binder {
namespace {

namespace annotation = storage::annotation;
using client::kNormal;
using client::kWarning;
using enum ClaimPlan::Action;

constexpr std::string_view kInTree = "kubernetes.io/";
constexpr std::string_view kInTreeFinalizer = "kubernetes.io/pv-controller";
constexpr std::string_view kExternalFinalizer =
    "external-provisioner.volume.kubernetes.io/finalizer";

bool HasAll(const SharedList<Symbol>& offered, const SharedList<Symbol>& wanted) {
  return std::ranges::all_of(
      wanted, [&](const Symbol& mode) { return std::ranges::contains(offered, mode); });
}

// The server lets a mode be repeated.
size_t CountModes(const SharedList<Symbol>& modes) {
  size_t count = 0;
  for (const Symbol& mode : modes) count += std::ranges::find(modes, mode) == &mode ? 1U : 0U;
  return count;
}

Symbol MigratedTo(const api::StringMap& annotations, std::string_view provisioner_key) {
  const std::optional<Symbol> provisioner = annotations.Find(provisioner_key);
  if (!provisioner) return annotations.Get(annotation::kMigratedTo);
  const api::MigratedPlugin* plugin = api::FindMigratedPlugin(*provisioner);
  return plugin != nullptr ? Symbol(plugin->driver) : Symbol();
}

// Why a claim cannot have the volume that it names. Empty where it can.
std::string Mismatch(const Volume& volume, const Claim& claim) {
  if (volume.meta.terminating())
    return StrCat("the volume is marked for deletion \"", volume.meta.name, '"');
  if (volume.capacity.amount() < claim.request.amount()) return "requested PV is too small";
  if (volume.storage_class() != claim.storage_class()) return "storageClassName does not match";
  if (volume.attributes_class != claim.attributes_class)
    return "volumeAttributesClassName does not match";
  if (volume.volume_mode != claim.volume_mode) return "incompatible volumeMode";
  return HasAll(volume.access_modes, claim.access_modes) ? "" : "incompatible accessMode";
}

ClaimPlan Pending(const Claim& claim, std::optional<Notice> notice = std::nullopt) {
  const bool already = claim.phase == "Pending" && claim.status_access_modes.empty() &&
                       claim.capacity.text.empty() && claim.current_attributes_class.empty();
  return {.action = already ? kNone : kMakePending, .notice = std::move(notice)};
}

ClaimPlan Lost(const Claim& claim, std::string_view reason, std::string message) {
  if (claim.phase == "Lost") return {};
  return {.action = kLose, .notice = Notice{kWarning, reason, std::move(message)}};
}

Notice WaitingNotice(std::vector<Symbol> pods) {
  if (pods.empty()) {
    return {kNormal, "WaitForFirstConsumer",
            "waiting for first consumer to be created before binding"};
  }
  std::ranges::sort(pods);
  return {kNormal, "WaitForPodScheduled",
          StrCat(pods.size() == 1 ? "waiting for pod " : "waiting for pods ", Join(pods, ","),
                 " to be scheduled")};
}

ClaimPlan PlanProvisioning(const Claim& claim, const api::StorageClass* storage_class) {
  const auto failed = [](std::string message) {
    return ClaimPlan{.notice = Notice{kWarning, "ProvisioningFailed", std::move(message)}};
  };
  if (storage_class == nullptr)
    return failed(StrCat("storageclass.storage.k8s.io \"", claim.storage_class(), "\" not found"));
  const Symbol provisioner = ProvisionerOf(*storage_class);
  if (provisioner.view().starts_with(kInTree))
    return failed(StrCat("no volume plugin matched name: ", provisioner));
  return {.action = kProvision,
          .value = provisioner,
          .notice = Notice{
              kNormal, "ExternalProvisioning",
              StrCat("Waiting for a volume to be created either by the external provisioner '",
                     provisioner,
                     "' or manually by the system administrator. If volume creation is delayed, "
                     "please verify that the provisioner is running and correctly registered.")}};
}

ClaimPlan PlanUnnamed(const Claim& claim, const ClaimFacts& facts) {
  if (facts.volume) return {.action = kBind};
  if (!facts.default_class.empty() && !claim.storage_class_name &&
      !claim.annotations.Has(annotation::kClass)) {
    return {.action = kSetClass, .value = facts.default_class};
  }
  if (facts.storage_class && facts.storage_class->waits_for_consumer() &&
      !claim.annotations.Has(annotation::kSelectedNode)) {
    return Pending(claim, WaitingNotice(facts.unscheduled_pods));
  }
  if (!claim.storage_class().empty())
    return facts.provisioning ? PlanProvisioning(claim, facts.storage_class.get()) : ClaimPlan();
  return Pending(
      claim, Notice{kNormal, "FailedBinding",
                    "no persistent volumes available for this claim and no storage class is set"});
}

ClaimPlan PlanNamed(const Claim& claim, const Volume* volume) {
  if (volume == nullptr) return Pending(claim);
  if (IsReservedFor(*volume, claim)) return {.action = kBind};
  if (volume->claim) {
    return Pending(claim, Notice{kWarning, "FailedBinding",
                                 StrCat("volume \"", claim.volume_name,
                                        "\" already bound to a different claim.")});
  }
  const std::string why = Mismatch(*volume, claim);
  if (why.empty()) return claim.meta.terminating() ? Pending(claim) : ClaimPlan{.action = kBind};
  return Pending(
      claim, Notice{kWarning, "VolumeMismatch",
                    StrCat("Cannot bind to requested volume \"", claim.volume_name, "\": ", why)});
}

ClaimPlan PlanCompleted(const Claim& claim, const Volume* volume) {
  if (claim.volume_name.empty()) {
    return Lost(claim, "ClaimLost",
                "Bound claim has lost reference to PersistentVolume. Data on the volume is lost!");
  }
  if (volume == nullptr) {
    return Lost(claim, "ClaimLost",
                "Bound claim has lost its PersistentVolume. Data on the volume is lost!");
  }
  if (!volume->claim || storage::IsHeldBy(*volume, claim)) return {.action = kBind};
  return Lost(claim, "ClaimMisbound",
              "Two claims are bound to the same volume, this one is bound incorrectly");
}

bool IsGivenUp(const Volume& volume) {
  return volume.phase == "Released" || volume.phase == "Failed";
}

// Nothing where the volume is to be kept, or an external provisioner deletes it.
std::optional<Notice> ReclaimFailure(const Volume& volume) {
  if (!volume.annotations.Get(annotation::kMigratedTo).empty()) return std::nullopt;
  if (volume.reclaim_policy == "Recycle")
    return Notice{kWarning, "VolumeFailedRecycle", "No recycler plugin found for the volume!"};
  if (volume.reclaim_policy != "Delete") return std::nullopt;
  const Symbol provisioner = volume.annotations.Get(annotation::kProvisionedBy);
  if (provisioner.view().starts_with(kInTree)) {
    return Notice{kWarning, "VolumeFailedDelete",
                  StrCat("no volume plugin matched name: ", provisioner)};
  }
  if (!provisioner.empty() || volume.source == "csi") return std::nullopt;
  const bool has_plugin = volume.source == "nfs" || volume.source == "hostPath";
  return Notice{kWarning, "VolumeFailedDelete",
                StrCat("error getting deleter volume plugin for volume \"", volume.meta.name,
                       "\": no ", has_plugin ? "deletable " : "", "volume plugin matched")};
}

VolumePlan Release(const Volume& volume) {
  return {.phase = IsGivenUp(volume) ? "" : "Released",
          .failure = volume.phase == "Failed" ? std::nullopt : ReclaimFailure(volume),
          .awaits_deletion = volume.reclaim_policy == "Delete"};
}

}  // namespace

bool Shape::Serves(const Shape& wanted) const {
  return volume_mode == wanted.volume_mode && attributes_class == wanted.attributes_class &&
         HasAll(access_modes, wanted.access_modes);
}

bool IsFree(const Volume& volume) {
  return !volume.claim && volume.phase == "Available" && !volume.meta.terminating();
}

bool TakesFreeVolume(const Claim& claim, const api::StorageClass* storage_class) {
  // A terminating claim would release the volume at once, which destroys it under Delete.
  return claim.volume_name.empty() && !claim.annotations.Has(annotation::kCompleted) &&
         !claim.meta.terminating() &&
         (storage_class == nullptr || !storage_class->waits_for_consumer());
}

bool IsReservedFor(const Volume& volume, const Claim& claim) {
  return volume.claim && volume.claim->key() == claim.meta.key() &&
         (volume.claim->uid.empty() || volume.claim->uid == claim.meta.uid);
}

bool IsBetter(const Volume& a, const Volume& b) {
  const auto rank = [](const Volume& volume) {
    return std::tuple(CountModes(volume.access_modes), !volume.claim, volume.capacity.amount(),
                      volume.meta.name.view());
  };
  return rank(a) < rank(b);
}

api::Ptr<Volume> ChooseVolume(const Claim& claim, const std::vector<api::Ptr<Volume>>& naming,
                              api::Ptr<Volume> free) {
  api::Ptr<Volume> best = std::move(free);
  for (const api::Ptr<Volume>& volume : naming) {
    if (IsReservedFor(*volume, claim) && !volume->meta.terminating() &&
        Shape::Of(*volume).Serves(Shape::Of(claim)) &&
        volume->capacity.amount() >= claim.request.amount() &&
        (!best || IsBetter(*volume, *best))) {
      best = volume;
    }
  }
  return best;
}

Symbol DefaultClass(const std::vector<api::Ptr<api::StorageClass>>& classes) {
  const api::StorageClass* best = nullptr;
  for (const api::Ptr<api::StorageClass>& each : classes) {
    if (each->is_default &&
        (best == nullptr || std::tie(best->creation_time, each->meta.name) <
                                std::tie(each->creation_time, best->meta.name))) {
      best = each.get();
    }
  }
  return best != nullptr ? best->meta.name : Symbol();
}

Symbol ProvisionerOf(const api::StorageClass& storage_class) {
  const api::MigratedPlugin* plugin = api::FindMigratedPlugin(storage_class.provisioner);
  return plugin != nullptr ? Symbol(plugin->driver) : storage_class.provisioner;
}

Symbol PlanMigratedTo(const Claim& claim) {
  return MigratedTo(claim.annotations, claim.annotations.Has(annotation::kProvisioner)
                                           ? annotation::kProvisioner
                                           : annotation::kBetaProvisioner);
}

Symbol PlanMigratedTo(const Volume& volume) {
  return MigratedTo(volume.annotations, annotation::kProvisionedBy);
}

SharedList<Symbol> PlanFinalizers(const Volume& volume) {
  const Symbol provisioner = volume.annotations.Get(annotation::kProvisionedBy);
  if (!provisioner.view().starts_with(kInTree)) return volume.meta.finalizers;
  std::vector<Symbol> finalizers = volume.meta.finalizers.ToVector();
  const bool migrated = api::FindMigratedPlugin(provisioner) != nullptr;
  if (!migrated) std::erase(finalizers, kExternalFinalizer);
  if (migrated || volume.reclaim_policy == "Retain" || volume.reclaim_policy == "Recycle") {
    std::erase(finalizers, kInTreeFinalizer);
  } else if (volume.reclaim_policy == "Delete" && !volume.meta.terminating() &&
             !volume.meta.HasFinalizer(kInTreeFinalizer)) {
    finalizers.emplace_back(kInTreeFinalizer);
  }
  return finalizers;
}

ClaimPlan PlanClaim(const Claim& claim, const ClaimFacts& facts) {
  if (claim.annotations.Has(annotation::kCompleted))
    return PlanCompleted(claim, facts.volume.get());
  return claim.volume_name.empty() ? PlanUnnamed(claim, facts)
                                   : PlanNamed(claim, facts.volume.get());
}

Binding PlanBinding(const Claim& claim, const Volume& volume) {
  return {
      .volume = !storage::IsHeldBy(volume, claim) || !IsReservedFor(volume, claim),
      .volume_status = volume.phase != "Bound",
      .claim = claim.volume_name.empty() || !claim.annotations.Has(annotation::kCompleted),
      .claim_status = claim.phase != "Bound" || claim.status_access_modes != volume.access_modes};
}

Symbol InitialCapacity(const Volume& volume) {
  const Symbol before_resize = volume.annotations.Get(annotation::kPreResize);
  return api::Amount::Parse(before_resize) ? before_resize : volume.capacity.text;
}

bool NeedsLiveClaim(const Volume& volume, const Claim* claim) {
  if (!volume.claim || volume.claim->uid.empty()) return false;
  if (claim == nullptr || !storage::IsHeldBy(volume, *claim)) return !IsGivenUp(volume);
  // The cache may show a claim that has gone since, and for which the volume was released.
  return IsGivenUp(volume) && claim->volume_name == volume.meta.name;
}

VolumePlan PlanVolume(const Volume& volume, const Claim* claim) {
  const auto towards = [&](std::string_view phase) { return volume.phase == phase ? "" : phase; };
  if (!volume.claim || volume.claim->uid.empty()) return {.phase = towards("Available")};
  if (claim == nullptr || !storage::IsHeldBy(volume, *claim)) return Release(volume);
  if (claim->volume_name.empty()) {
    const bool mismatch = claim->volume_mode != volume.volume_mode;
    return {.queue_claim = !mismatch, .mode_mismatch = mismatch};
  }
  if (claim->volume_name == volume.meta.name) return {.phase = towards("Bound")};
  if (volume.annotations.Has(annotation::kProvisionedBy) && volume.reclaim_policy == "Delete")
    return Release(volume);
  return {.unbind = volume.annotations.Has(annotation::kByController)
                        ? VolumePlan::Unbind::kReference
                        : VolumePlan::Unbind::kUid,
          .phase = towards("Available")};
}

}  // namespace skiff::controller::binder
