// Why a claim is not bound, a volume not attached, or either not deleted.

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/storage/binder/market.h"
#include "pkg/controller/storage/protection/controller.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

namespace binder = controller::binder;
namespace annotation = api::storage_annotation;
using Claim = api::PersistentVolumeClaim;
using Volume = api::PersistentVolume;

constexpr std::string_view kFirstConsumer = "first-consumer";
constexpr const char* kUnbound = "is not bound";

std::string OrNone(const Symbol& name) { return name.empty() ? "none" : name.str(); }

// Each way in which a volume falls short of a claim, as a clause.
std::vector<std::string> Misfits(const Volume& volume, const Claim& claim) {
  std::vector<std::string> misfits;
  if (volume.meta.terminating()) {
    misfits.emplace_back("it is being deleted");
  } else if (!binder::IsFree(volume) && !binder::IsReservedFor(volume, claim)) {
    misfits.push_back(!volume.claim
                          ? StrCat("it is ", volume.phase, ", not Available")
                          : StrCat(volume.phase == "Released"
                                       ? "it is Released, and still kept for the deleted claim "
                                       : "it belongs to the claim ",
                                   volume.claim->key().ToString()));
  }
  if (volume.storage_class() != claim.storage_class()) {
    misfits.push_back(StrCat("its storage class is ", OrNone(volume.storage_class()), ", not ",
                             OrNone(claim.storage_class())));
  }
  if (volume.capacity.amount() < claim.request.amount()) {
    misfits.push_back(
        StrCat("it is too small (", volume.capacity.text, ", not ", claim.request.text, ')'));
  }
  if (!binder::Shape{.access_modes = volume.access_modes}.Serves(
          {.access_modes = claim.access_modes})) {
    misfits.push_back(StrCat("its access modes are ", Join(volume.access_modes, " and "), ", not ",
                             Join(claim.access_modes, " and ")));
  }
  if (volume.volume_mode != claim.volume_mode) {
    misfits.push_back(
        StrCat("its volume mode is ", volume.volume_mode, ", not ", claim.volume_mode));
  }
  if (volume.attributes_class != claim.attributes_class) {
    misfits.push_back(StrCat("its attributes class is ", OrNone(volume.attributes_class), ", not ",
                             OrNone(claim.attributes_class)));
  }
  const bool chosen = !claim.volume_name.empty() || binder::IsReservedFor(volume, claim);
  if (!chosen && !claim.selector.Matches(volume.labels)) {
    misfits.emplace_back("its labels do not match the claim's selector");
  }
  return misfits;
}

Finding DoesNotFit(const Record& claim, const Volume& volume, std::string_view which,
                   const std::vector<std::string>& misfits) {
  // Deleting the claim would release it.
  const bool at_risk =
      volume.claim && volume.claim->key() == claim.meta.key() && volume.reclaim_policy != "Retain";
  return {
      .problem = "no-volume",
      .reason = StrCat(which, volume.meta.name, ", does not fit: ", Join(misfits, ", and ")),
      .next_step =
          at_risk ? "Set the volume's reclaim policy to Retain first, or deleting this claim may "
                    "wipe it. Then make the claim anew with what there is. Compare it with:"
                  : "Add a volume that fits, or make the claim anew with what there is. Compare "
                    "it with:",
      .command = Kubectl("describe", kinds::kVolumes, volume.meta.key()),
      .group = StrCat("no-volume ", claim.meta.ns, ' ', volume.meta.name, ' ', Join(misfits, ","))};
}

}  // namespace

std::optional<Finding> Judge::OfNearestVolume(const Record& record, const Claim& claim,
                                              bool any_class) {
  if (!cluster_.CanList(kinds::kVolumes, {})) return std::nullopt;
  if (!market_) {
    market_ = std::make_shared<binder::Market>();
    for (const Record* each : cluster_.List(kinds::kVolumes, {})) {
      const api::Ptr<Volume> volume = each->As<Volume>();
      if (!volume) continue;
      volumes_.push_back(volume);
      market_->SetVolume(volume->meta.name, volume);
    }
  }
  if (const auto chosen = binder::ChooseVolume(claim, volumes_, market_->BestVolume(claim))) {
    return AwaitsController("volume binder", StrCat("bind it to ", chosen->meta.name),
                            record.created);
  }
  const Volume* nearest = nullptr;
  std::tuple<bool, size_t, bool, api::Amount> least;
  for (const api::Ptr<Volume>& volume : volumes_) {
    const bool other_class = volume->storage_class() != claim.storage_class();
    const bool taken = volume->phase == "Bound" && !binder::IsReservedFor(*volume, claim);
    if ((other_class && (!any_class || taken)) || (taken && nearest != nullptr)) continue;
    const api::Amount size = volume->capacity.amount();
    const api::Amount request = claim.request.amount();
    const std::tuple distance(taken, Misfits(*volume, claim).size(), other_class,
                              std::max(size, request) - std::min(size, request));
    if (nearest != nullptr && distance >= least) continue;
    nearest = volume.get();
    least = distance;
  }
  if (nearest == nullptr) return std::nullopt;
  return DoesNotFit(record, *nearest, "the nearest volume, ", Misfits(*nearest, claim));
}

Finding Judge::WhyUnbound(const Record& record, const Claim& claim) {
  if (!claim.volume_name.empty()) {
    const Result<const Record*> named = cluster_.Find(kinds::kVolumes, {.name = claim.volume_name});
    const api::Ptr<Volume> volume = named && *named != nullptr ? (*named)->As<Volume>() : nullptr;
    if (!volume) {
      return Missing(
          kinds::kVolumes, {.name = claim.volume_name}, named.status(),
          "Create that volume, or restore it. A claim never takes another than it names.");
    }
    const std::vector<std::string> misfits = Misfits(*volume, claim);
    if (!misfits.empty()) return DoesNotFit(record, *volume, "the volume that it names, ", misfits);
    return AwaitsController("volume binder", "bind it", record.created);
  }
  const Symbol name = claim.storage_class();
  const Result<const Record*> found =
      name.empty() ? nullptr : cluster_.Find(kinds::kClasses, {.name = name});
  const api::Ptr<api::StorageClass> storage_class =
      found && *found != nullptr ? (*found)->As<api::StorageClass>() : nullptr;
  const bool provisions =
      storage_class && storage_class->provisioner != "kubernetes.io/no-provisioner";
  const Warning* failure = cluster_.LastWarning(record, {"ProvisioningFailed"});
  if (!name.empty() && !storage_class) {
    // Volumes that are made by hand may have a class that is only a name.
    if (std::optional<Finding> nearest =
            found ? OfNearestVolume(record, claim, false) : std::nullopt) {
      if (nearest->problem == "no-volume") {
        nearest->reason += StrCat("; and no StorageClass ", name, " exists to provision one");
      }
      return std::move(*nearest);
    }
    Finding missing = Missing(kinds::kClasses, {.name = name}, found.status(),
                              "Create that class, or make the claim anew with one of:");
    if (found) missing.command = "kubectl get storageclasses";
    return missing;
  }
  const std::optional<Finding> nearest =
      provisions ? std::nullopt : OfNearestVolume(record, claim, true);
  const bool fits = provisions || (nearest && nearest->problem != "no-volume");
  if (fits && storage_class && storage_class->waits_for_consumer() &&
      !claim.annotations.Has(annotation::kSelectedNode)) {
    return {
        .health = Health::kLimited,
        .problem = kFirstConsumer,
        .reason = StrCat("its class ", name,
                         " binds only once a pod that uses it is scheduled (WaitForFirstConsumer)"),
        .next_step = "That is as it should be. Start a pod that uses it, and names no node."};
  }
  if (nearest) return *nearest;
  if (!provisions) {
    if (!cluster_.CanList(kinds::kVolumes, {})) cluster_.unread = kinds::kVolumes.Name();
    return {
        .problem = "no-volume",
        .reason = !name.empty()
                      ? StrCat("its class ", name, " has no provisioner, and no volume is free")
                  : claim.storage_class_name
                      ? "it asks for a volume without a storage class, and none is free"
                      : "it has no storage class, not even a default one, and no volume is free",
        .next_step = "Add a volume for it, or give it a class that provisions one. These exist:",
        .command = "kubectl get storageclasses",
        .group = StrCat("no-volume ", name)};
  }
  if (failure == nullptr && !claim.annotations.Has(annotation::kProvisioner) &&
      !claim.annotations.Has(annotation::kBetaProvisioner)) {
    return AwaitsController(
        "volume binder",
        StrCat("hand it to the provisioner ", binder::ProvisionerOf(*storage_class)),
        record.created);
  }
  const Symbol provisioner = binder::ProvisionerOf(*storage_class);
  return {
      .health = failure != nullptr ? Health::kStuck : Since(record.created),
      .problem = "provisioner",
      .reason = StrCat("the provisioner ", provisioner, " of its class ", name,
                       failure != nullptr ? StrCat(" fails (", Excerpt(failure->message), ')')
                                          : " has not answered in " + Rough(now_ - record.created)),
      .next_step =
          "Check that this provisioner or CSI driver is installed and runs, and read its log. See:",
      .command = Kubectl("describe", record),
      .group = StrCat("provisioner ", provisioner)};
}

const Finding& Judge::OfUnbound(const Record& record) {
  const auto [place, added] = unbound_.try_emplace(record.meta.uid);
  if (!added) return place->second;
  const std::string outer = std::exchange(cluster_.unread, "");
  const api::Ptr<Claim> claim = record.As<Claim>();
  Finding why = claim ? WhyUnbound(record, *claim) : Finding();
  if (!std::exchange(cluster_.unread, outer).empty() || !claim) {
    why = {.health = Health::kUnknown,
           .problem = "unread",
           .next_step = "Ask again once you can read what is listed at the end."};
  }
  return place->second =
             Because(record, claim && claim->phase == "Lost" ? "has lost its volume" : kUnbound,
                     std::move(why));
}

Finding Judge::OfClaim(const Record& claim, JsonView json) {
  if (json["status"]["phase"].String() != "Bound") {
    const Finding& unbound = OfUnbound(claim);
    if (unbound.problem != kFirstConsumer) return unbound;
    std::optional<Finding> pod = Worst(cluster_.PodsUsing(claim.meta.key()));
    return pod ? Because(claim, "waits for its first pod", std::move(*pod)) : unbound;
  }
  const std::string_view size = json["status"]["capacity"]["storage"].String();
  const std::string_view request = json["spec"]["resources"]["requests"]["storage"].String();
  if (size.empty() || api::Amount::Parse(size) >= api::Amount::Parse(request)) {
    return Fine(claim, StrCat("is bound to the volume ", json["spec"]["volumeName"].String()),
                "its binding and size, but not the storage behind it");
  }
  const bool on_node = Is(ConditionOf(json, "FileSystemResizePending"), "True");
  const Warning* failure = cluster_.LastWarning(claim, {"VolumeResizeFailed"});
  return Because(claim, StrCat("has not grown from ", size, " to ", request),
                 {.problem = "resize",
                  .reason = on_node ? "its file system grows only once a pod mounts it"
                            : failure != nullptr
                                ? StrCat("its resizer fails (", Excerpt(failure->message), ')')
                                : "its CSI driver's resizer has not finished",
                  .next_step = "See its conditions and events in:",
                  .command = Kubectl("describe", claim)});
}

Finding Judge::OfVolume(const Record& volume, JsonView json) {
  const std::string_view phase = json["status"]["phase"].String();
  const JsonView reference = json["spec"]["claimRef"];
  const std::string claim =
      StrCat(reference["namespace"].String(), '/', reference["name"].String());
  constexpr std::string_view kChecked = "its phase and claim, but not the storage behind it";
  if (phase == "Bound") return Fine(volume, "is bound to the claim " + claim, kChecked);
  if (phase == "Available") {
    return Fine(volume, reference.IsNull() ? "is available" : "is reserved for the claim " + claim,
                kChecked);
  }
  if (phase == "Failed") {
    return Because(volume, "has failed",
                   {.problem = "reclaim",
                    .reason = StrCat("it could not be reclaimed (", Said(json["status"]), ')'),
                    .next_step = "Deal with its storage by hand, and then delete it. See:",
                    .command = Kubectl("describe", volume)});
  }
  if (phase != "Released") {
    const Result<const Record*> holder =
        reference.IsNull() ? nullptr
                           : cluster_.Find(kinds::kClaims, {.ns = reference["namespace"].String(),
                                                            .name = reference["name"].String()});
    if (holder && *holder != nullptr) {
      const api::Ptr<Claim> pending = (*holder)->As<Claim>();
      const api::Ptr<Volume> offered = volume.As<Volume>();
      const auto misfits =
          pending && offered ? Misfits(*offered, *pending) : std::vector<std::string>();
      if (!misfits.empty()) {
        return Because(volume, "is kept for the claim " + claim,
                       DoesNotFit(**holder, *offered, "this volume, ", misfits));
      }
    }
    return Because(volume, "is not available",
                   AwaitsController("volume binder", "offer it", volume.created));
  }
  if (json["spec"]["persistentVolumeReclaimPolicy"].String() == "Retain") {
    return Because(
        volume, "is Released, and no claim can have it",
        {.health = Health::kLimited,
         .problem = "retained",
         .reason = StrCat("its claim ", claim, " was deleted, and its reclaim policy is Retain"),
         .next_step = "To hand it on with the data that is on it, remove its spec.claimRef in:",
         .command = Kubectl("edit", volume)});
  }
  const Warning* failure = cluster_.LastWarning(volume);
  const std::string_view provisioner =
      json["metadata"]["annotations"][annotation::kProvisionedBy].String();
  return Because(
      volume, "is Released, but not deleted",
      {.health = Since(TimeOf(json["status"]["lastPhaseTransitionTime"], volume.created)),
       .problem = "provisioner",
       .reason = StrCat("its provisioner ", provisioner, provisioner.empty() ? "" : " ",
                        failure != nullptr ? StrCat("fails (", Excerpt(failure->message), ')')
                                           : "has not answered"),
       .next_step = "Check that this provisioner or CSI driver runs, and read its log.",
       .group = StrCat("provisioner ", provisioner)});
}

std::optional<Finding> Judge::OfClaimsOf(const Record& pod) {
  for (const api::ObjectKey& key : controller::storage::ClaimsOf(*pod.pod)) {
    const Result<const Record*> claim = cluster_.Find(kinds::kClaims, key);
    if (!claim) continue;
    if (*claim == nullptr)
      return Missing(kinds::kClaims, key, {},
                     "Create that claim, or correct its name in the pod's template.");
    if ((*claim)->meta.terminating()) {
      return Because(
          **claim, "is being deleted",
          {.problem = "terminating",
           .next_step =
               "No new pod can use it. Ask what holds it, and make it anew once it is gone:",
           .command = SkiffExplain(**claim)});
    }
    if ((*claim)->Parse()["status"]["phase"].String() == "Bound") continue;
    const Finding& unbound = OfUnbound(**claim);
    // The scheduler binds such a claim, and so never for a pod that bypasses it.
    if (unbound.problem != kFirstConsumer || !pod.node().empty()) return unbound;
  }
  return std::nullopt;
}

std::optional<Finding> Judge::OfAttachmentsOf(const Record& pod) {
  for (const api::ObjectKey& key : controller::storage::ClaimsOf(*pod.pod)) {
    if (!cluster_.CanList(kinds::kAttachments, {})) break;
    const Record* claim = cluster_.Find(kinds::kClaims, key).value_or(nullptr);
    if (std::optional<Finding> finding = claim ? OfAttachment(pod, *claim) : std::nullopt)
      return finding;
  }
  return std::nullopt;
}

std::optional<Finding> Judge::OfAttachment(const Record& pod, const Record& claim) {
  const api::Ptr<Claim> typed = claim.As<Claim>();
  if (!typed) return std::nullopt;
  const gc::ObjectIdentity volume = IdentityOf(kinds::kVolumes, {.name = typed->volume_name});
  Symbol elsewhere;
  for (const Record* attachment : cluster_.AttachmentsOf(typed->volume_name)) {
    const JsonDocument json = attachment->Parse();
    if (const std::string_view node = json["spec"]["nodeName"].String(); pod.node() != node) {
      elsewhere = node;
      continue;
    }
    if (json["status"]["attached"].Bool().value_or(false)) return std::nullopt;
    const std::string_view driver = json["spec"]["attacher"].String();
    const std::string error = Excerpt(json["status"]["attachError"]["message"].String());
    return Because(volume, StrCat("is not attached to node ", pod.node()),
                   {.health = error.empty() ? Since(attachment->created) : Health::kStuck,
                    .problem = "unattached",
                    .reason = StrCat(
                        "the CSI driver ", driver,
                        error.empty() ? " has not answered in " + Rough(now_ - attachment->created)
                                      : StrCat(" fails (", error, ')')),
                    .next_step = "Check that this driver's attacher runs, and read its log. See:",
                    .command = Kubectl("describe", *attachment),
                    .group = StrCat("unattached ", driver, ' ', error)});
  }
  const bool shareable = std::ranges::any_of(
      typed->access_modes, [](const Symbol& mode) { return mode.view().ends_with("Many"); });
  if (elsewhere.empty() || shareable) return std::nullopt;
  const std::string phrase = StrCat("is still attached to node ", elsewhere);
  if (std::optional<Finding> node = OfFailedNode(elsewhere))
    return Because(volume, phrase, std::move(*node));
  for (const Record* other : cluster_.PodsUsing(claim.meta.key())) {
    if (other->node() != elsewhere || other->finished()) continue;
    if (other->meta.terminating()) return Because(volume, phrase, Of(*other));
    return Because(volume, phrase,
                   {.problem = "multi-attach",
                    .reason = StrCat("Pod ", other->meta.name,
                                     " uses it there, and it allows one node at a time"),
                    .next_step = "Stop one of the two pods. A Deployment with such a volume needs "
                                 "the strategy Recreate."});
  }
  return Because(volume, phrase,
                 AwaitsController("attach-detach", "have it detached there", pod.created));
}

std::optional<Finding> Judge::UserOfClaim(const api::ObjectKey& claim) {
  const Record* record = cluster_.Find(kinds::kClaims, claim).value_or(nullptr);
  const api::Ptr<Claim> typed = record != nullptr ? record->As<Claim>() : nullptr;
  if (!typed || !cluster_.CanList(kinds::kPods, claim.ns)) return std::nullopt;
  Records users = cluster_.PodsUsing(claim);
  std::erase_if(
      users, [&](const Record* user) { return !controller::protection::Uses(*user->pod, *typed); });
  if (users.empty()) return std::nullopt;
  // One that nobody has deleted holds it for longest.
  const Record& pod = **std::ranges::min_element(
      users, {}, [](const Record* each) { return each->meta.terminating(); });
  if (pod.meta.terminating()) return Of(pod);
  return Because(
      pod,
      StrCat(pod.finished() ? "has finished, but still counts as using the claim "
                            : "still uses the claim ",
             claim.name, users.size() > 1 ? StrCat(", as do ", users.size() - 1, " more") : ""),
      {.problem = "in-use",
       .next_step = "The claim goes once no pod uses it, and the volume's data may go with it. "
                    "Only if that is meant, delete the pod, or scale down what controls it. See:",
       .command = Kubectl("describe", pod)});
}

std::optional<Finding> Judge::UserOfVolume(const Symbol& name) {
  const Record* record = cluster_.Find(kinds::kVolumes, {.name = name}).value_or(nullptr);
  const api::Ptr<Volume> volume = record != nullptr ? record->As<Volume>() : nullptr;
  if (!volume || !volume->claim || volume->phase != "Bound") return std::nullopt;
  const Record* claim = cluster_.Find(kinds::kClaims, volume->claim->key()).value_or(nullptr);
  if (claim == nullptr || claim->meta.uid != volume->claim->uid) return std::nullopt;
  if (std::optional<Finding> pod =
          claim->meta.terminating() ? UserOfClaim(claim->meta.key()) : std::nullopt) {
    return Because(*claim, "is still terminating", std::move(*pod));
  }
  return Because(
      *claim, "is still bound to it",
      {.problem = "in-use",
       .next_step = "The volume goes once its claim does, and its data may go with it. Only if "
                    "nobody needs that data, delete the claim. See:",
       .command = Kubectl("describe", *claim)});
}

}  // namespace skiff::explain
