#pragma once

// What the binder does with a claim or a volume. All of it is pure.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/api/storage/classes.h"
#include "pkg/controller/storage/claims.h"

namespace skiff::controller::binder {

using storage::Claim;
using storage::Volume;

// An Event, but for its object.
struct Notice {
  std::string_view type;
  std::string_view reason;
  std::string message;
};

// What a volume offers or a claim asks for, beside size, class and labels.
struct Shape {
  SharedList<Symbol> access_modes;
  Symbol volume_mode;
  Symbol attributes_class;

  static Shape Of(const auto& object) {
    return {object.access_modes, object.volume_mode, object.attributes_class};
  }
  bool Serves(const Shape& wanted) const;
  size_t Hash() const { return HashOf(access_modes, volume_mode, attributes_class); }
  bool operator==(const Shape&) const = default;
};

// Whether any claim that it suits may have it.
bool IsFree(const Volume& volume);
// Whether the claim would take a free volume. `storage_class` is null where it is missing.
bool TakesFreeVolume(const Claim& claim, const api::StorageClass* storage_class);
bool IsReservedFor(const Volume& volume, const Claim& claim);
// Among candidates: the fewest access modes, then a reserved one, then the smallest, then by name.
bool IsBetter(const Volume& a, const Volume& b);
// The best candidate, of the volumes whose claimRef names the claim and the best free one, or null.
api::Ptr<Volume> ChooseVolume(const Claim& claim, const std::vector<api::Ptr<Volume>>& naming,
                              api::Ptr<Volume> free);
// Empty without one.
Symbol DefaultClass(const std::vector<api::Ptr<api::StorageClass>>& classes);
// Its provisioner, or that one's CSI driver.
Symbol ProvisionerOf(const api::StorageClass& storage_class);

// The value that the annotation migrated-to should have, where empty means none.
Symbol PlanMigratedTo(const Claim& claim);
Symbol PlanMigratedTo(const Volume& volume);
SharedList<Symbol> PlanFinalizers(const Volume& volume);

struct ClaimFacts {
  api::Ptr<Volume> volume;  // The one that it names, or else the chosen one.
  api::Ptr<api::StorageClass> storage_class;
  Symbol default_class;
  std::vector<Symbol> unscheduled_pods;  // Those that use it, and are not terminated.
  bool provisioning = true;
};

struct ClaimPlan {
  enum class Action : std::uint8_t { kNone, kBind, kMakePending, kLose, kSetClass, kProvision };
  Action action = Action::kNone;
  Symbol value;                  // The class or the provisioner.
  std::optional<Notice> notice;  // Once the action has succeeded.
};

ClaimPlan PlanClaim(const Claim& claim, const ClaimFacts& facts);

// Which of a binding's four writes would change something. They are sent in this order.
struct Binding {
  bool volume = false;
  bool volume_status = false;
  bool claim = false;
  bool claim_status = false;

  bool operator==(const Binding&) const = default;
};

Binding PlanBinding(const Claim& claim, const Volume& volume);
// The capacity that a claim starts with.
Symbol InitialCapacity(const Volume& volume);

// Its parts apply in this order.
struct VolumePlan {
  enum class Unbind : std::uint8_t { kNo, kReference, kUid };
  Unbind unbind = Unbind::kNo;
  std::string_view phase;         // Empty where it stays.
  std::optional<Notice> failure;  // The phase becomes Failed.
  bool awaits_deletion = false;
  bool queue_claim = false;
  bool mode_mismatch = false;
};

// Whether the plan must rest on a live read of the claim that its claimRef names. `claim` is that
// one as cached, or null.
bool NeedsLiveClaim(const Volume& volume, const Claim* claim);
VolumePlan PlanVolume(const Volume& volume, const Claim* claim);

}  // namespace skiff::controller::binder
