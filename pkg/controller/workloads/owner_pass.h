#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "pkg/client/dynamic.h"
#include "pkg/controller/workloads/claims.h"
#include "pkg/controller/workloads/owners.h"

namespace skiff::controller::workloads {

// Ends a pass whose view has turned out to be old. Like a conflict, it is retried quietly.
inline Status Outdated(std::string why) {
  return Status(ApiError{.code = 409, .message = std::move(why)});
}

// One pass over one owner: its claims, the live reads that must come before it acts, and its
// status. A pass that changes nothing reads nothing.
//
// The owner is always read after its dependents were looked at. In the other order, it could adopt
// what its own deletion has just set free, which the garbage collector would then delete.
template <class Owner, class Dependent>
class OwnerPass {
 public:
  using Dependents = std::vector<api::Ptr<Dependent>>;

  struct Options {
    std::string_view finalizer;                     // Adoption adds it, and release removes it.
    bool (*claimable)(const Dependent&) = nullptr;  // Unset: all are.
    bool reads_json = false;                        // Whether each live read fills `json`.
    Claim (*plan_claim)(const Owner&, const Dependent&) = nullptr;  // In place of PlanClaim.
  };

  OwnerPass(Owners<Owner, Dependent>& all, api::Ptr<Owner> owner, Options options,
            std::stop_token stop)
      : all_(all),
        options_(options),
        stop_(std::move(stop)),
        group_(ControlledBy(owner->meta)),
        owner_(std::move(owner)) {}

  // Each call below may replace both with what it has read: plan again afterwards.
  const Owner& owner() const { return *owner_; }
  const JsonValue& json() const { return json_; }
  int json_connection() const { return json_connection_; }

  const Group& group() const { return group_; }
  client::Selection selection() const {
    return {.ns = owner_->meta.ns, .labels = owner_->selector.ToString()};
  }

  // Adopts and releases, and returns the dependents that count. After an error their number is not
  // known, and nothing may be created or deleted.
  Result<Dependents> ClaimAll() {
    if (!looked_) Look();
    Status status = dependents().UntilOverdue(group_) == 0s ? List() : Status();
    const auto takes_a_write = [&](const api::Ptr<Dependent>& candidate) {
      const Claim claim = ClaimOn(*candidate);
      return claim == Claim::kAdopt || claim == Claim::kRelease;
    };
    if (status.ok() && !owner_read_ && std::ranges::any_of(candidates_, takes_a_write)) {
      status = ReadOwner(options_.reads_json);
    }
    if (!status.ok()) return status;
    Dependents counted;
    for (const api::Ptr<Dependent>& candidate : candidates_) {
      const Claim claim = ClaimOn(*candidate);
      if (claim == Claim::kKeep) counted.push_back(candidate);
      if (claim != Claim::kAdopt && claim != Claim::kRelease) continue;
      const Result<api::Ptr<Dependent>> stored = Patch(
          candidate,
          ClaimPatch(claim, Owner::kResource, owner_->meta, candidate->meta, options_.finalizer));
      if (stored && claim == Claim::kAdopt) counted.push_back(*stored ? *stored : candidate);
      if (!stored && !stored.error().IsNotFound()) status = stored.error();
    }
    if (!status.ok()) return status;
    claimed_ = true;
    return candidates_ = std::move(counted);
  }
  // Whether a live list has brought dependents that ClaimAll has yet to go through.
  bool has_unclaimed() const { return looked_ && !claimed_; }

  // Whether the pass may create, delete and resize on the strength of what it has claimed.
  bool confirmed() { return owner_read_ && !dependents().InDoubt(group_); }
  // Makes it so: lists the dependents if they are in doubt, and reads the owner. Claim again.
  Status Confirm() {
    const Status status = dependents().InDoubt(group_) ? List() : Status();
    return status.ok() && !owner_read_ ? ReadOwner(options_.reads_json) : status;
  }
  // The same with a list by `selection` that the caller has just read, and always as JSON.
  Status ConfirmWith(const client::ObjectList& list) {
    dependents().RecordList(Scope(), list);
    Look();
    return ReadOwner(true);
  }

  // Null in a dry run.
  Result<api::Ptr<Dependent>> Patch(const api::Ptr<Dependent>& dependent,
                                    const client::Patch& patch) {
    Result<api::Ptr<Dependent>> stored = dependents().Record(
        group_, all_.client().template SendPatch<Dependent>(dependent->meta.key(), patch, stop_));
    if (stored.status().ProvesAbsent(dependent->meta.name)) dependents().RecordAbsence(dependent);
    return stored;
  }

  // The dependents that count, as this pass's writes have left them.
  Dependents Recount() {
    Dependents counted = dependents().Lookup(group_);
    std::erase_if(counted, [&](const api::Ptr<Dependent>& each) {
      return !IsClaimable(*each) || ClaimOn(*each) != Claim::kKeep;
    });
    return counted;
  }

  // Only if something differs, and only onto the version that the pass planned from. Annotations
  // that are written this way do not raise the generation.
  Status WriteStatus(decltype(Owner::status) status, const api::StringMap& annotations,
                     std::string_view reason) {
    if (status == owner_->status && annotations == owner_->annotations) return {};
    api::StatusUpdate<Owner> update{{*owner_}, std::move(status)};
    update.annotations = annotations;
    const Status outcome = all_.owners()
                               .Record(client::DynamicClient(all_.client())
                                           .Update<Owner>(owner_->meta.key(), api::ToJson(update),
                                                          reason, stop_, "status"))
                               .status();
    return outcome.ProvesAbsent(owner_->meta.name) ? Status() : outcome;
  }

  // The last call of every pass. `revisit` asks for another after that long.
  workqueue::Outcome End(Status status, std::optional<Duration> revisit = std::nullopt) {
    const api::Ptr<Owner> known = all_.owners().Find(owner_->meta.key());
    if (gone_ || !known || known->meta.uid != owner_->meta.uid) {
      dependents().Forget(group_);
      return workqueue::Settled{};
    }
    // What is overdue after a failure waits for the retry, or a failing list would be a busy loop.
    const std::optional<Duration> overdue = dependents().UntilOverdue(group_);
    if (overdue && (status.ok() || overdue > 0s)) {
      revisit = std::min(*overdue, revisit.value_or(*overdue));
    }
    if (status.ok() && revisit) return workqueue::Revisit{*revisit};
    if (status.ok()) return workqueue::Settled{};
    if (revisit) all_.queue().AddAfter(owner_->meta.key(), *revisit);
    return workqueue::Retry{.cause = status.IsConflict() ? Status() : std::move(status)};
  }

 private:
  Overlay<Dependent>& dependents() { return all_.dependents(); }
  bool IsClaimable(const Dependent& dependent) const {
    return options_.claimable == nullptr || options_.claimable(dependent);
  }

  Claim ClaimOn(const Dependent& dependent) const {
    return options_.plan_claim != nullptr ? options_.plan_claim(*owner_, dependent)
                                          : PlanClaim(*owner_, dependent.meta, dependent.labels);
  }

  UntypedOverlay::Scope Scope() const {
    return {.group = group_,
            .also = OrphansIn(owner_->meta.ns),
            .selection = selection(),
            .selects = [selector = owner_->selector](const api::Object& object) {
              return selector.Matches(static_cast<const Dependent&>(object).labels);
            }};
  }

  void Look() {
    candidates_ = dependents().Lookup(group_, OrphansIn(owner_->meta.ns));
    std::erase_if(candidates_, [&](const auto& each) { return !IsClaimable(*each); });
    looked_ = true;
    claimed_ = owner_read_ = false;
  }

  // Each list makes the server read a whole namespace, so owners that were queued together share
  // one.
  Status List() {
    const std::optional<Instant> queued = all_.queue().LastAdded(owner_->meta.key());
    const bool shared = queued && dependents().ShareList(group_, *queued);
    Status status = shared ? Status() : dependents().ListLive(Scope(), stop_);
    if (status.ok()) Look();
    return status;
  }

  Result<api::Ptr<Owner>> GetOwner(bool as_json) {
    json_ = {};
    if (!as_json) return all_.client().template Get<Owner>(owner_->meta.key(), stop_);
    Result<client::Unstructured<Owner>> whole =
        client::DynamicClient(all_.client()).Get<Owner>(owner_->meta.key(), stop_);
    if (!whole) return whole.error();
    json_ = std::move(whole->json);
    json_connection_ = whole->connection;
    return whole->typed;
  }

  Status ReadOwner(bool as_json) {
    const Result<api::Ptr<Owner>> live = GetOwner(as_json);
    gone_ =
        live ? (*live)->meta.uid != owner_->meta.uid : live.error().ProvesAbsent(owner_->meta.name);
    if (gone_) {
      all_.owners().RecordAbsence(owner_);
      return Outdated("it no longer exists");
    }
    if (!all_.owners().Record(live)) return live.error();
    if ((*live)->selector != owner_->selector) {
      dependents().Distrust(group_);
      return Outdated("its selector has changed");
    }
    // The cached copy has a fingerprint that compares with those of other cached objects.
    if ((*live)->meta.resource_version != owner_->meta.resource_version) owner_ = *live;
    owner_read_ = true;
    return {};
  }

  Owners<Owner, Dependent>& all_;
  const Options options_;
  const std::stop_token stop_;
  const Group group_;
  api::Ptr<Owner> owner_;
  JsonValue json_;
  int json_connection_ = 0;
  Dependents candidates_;
  bool looked_ = false;
  bool claimed_ = false;
  bool owner_read_ = false;
  bool gone_ = false;  // A live read has shown that the owner no longer exists.
};

}  // namespace skiff::controller::workloads
