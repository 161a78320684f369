#include "pkg/controller/namespaces/sweep.h"

#include <algorithm>

#include "pkg/base/parallel.h"

namespace skiff::controller::namespaces {
namespace {

constexpr size_t kParallelResources = 4;

// Without the policy, a Job would get the finalizer `orphan`.
client::Deletion InBackground(Symbol uid = {}) {
  return {.uid = std::move(uid), .propagation = "Background", .reason = "its namespace is deleted"};
}

bool IsUnsupported(const Status& status) { return status.IsNotFound() || status.code() == 405; }

bool TimedOut(const Status& status) {
  return status.fault() == Fault::kTimeout || status.fault() == Fault::kBroken ||
         status.code() == 408 || status.code() == 504 || status.api().reason == "ServerTimeout";
}

// It has been compacted, or an aggregated server keeps no history.
bool MayRefuseVersion(const Status& status) {
  return status.code() == 400 || status.code() == 410 || status.code() == 422;
}

bool IsPods(const client::ServedResource& target) {
  return target.resource.Name() == api::Pod::kResource.Name();
}

}  // namespace

Findings Sweep::Run() {
  const Targets targets = ChooseTargets(client::Discover(client_, stop_));
  Findings findings{.discovery = targets.failure};
  if (targets.pods) {
    // Everything else, network policies above all, must outlive them.
    Leftover pods = Clear(*targets.pods);
    if (!pods.cleared()) {
      findings.leftovers.push_back(std::move(pods));
      return findings;
    }
  }
  findings.leftovers.resize(targets.others.size());
  ForEachInParallel(targets.others.size(), kParallelResources,
                    [&](size_t i) { findings.leftovers[i] = Clear(targets.others[i]); });
  return findings;
}

Leftover Sweep::Clear(const client::ServedResource& target) {
  const auto assess = [&](const std::vector<Item>& items) {
    return Assess(target.resource, items, space_, clock_.WallNow());
  };
  const auto fail = [&](Status failure, const std::vector<Item>& items = {}) {
    Leftover left = assess(items);
    left.failure = std::move(failure);
    return left;
  };
  // What cannot be listed is deleted unseen, and then counts as empty. Pods need proof.
  const auto unlistable = [&](const Status& status) {
    return IsUnsupported(status) && !IsPods(target) && !MayHaveMoved(target);
  };

  Symbol version;
  Result<std::vector<Item>> items = List(target, &version);
  // Deleting may work where listing does not. The second list then reports the error.
  if (!items && IsPods(target)) return fail(items.error());
  if (items && std::ranges::none_of(*items, NeedsDeletion)) return assess(*items);

  if (Status status = DeleteAll(target, version); !status.ok()) {
    return IsPods(target) ? fail(std::move(status), *items) : fail(std::move(status));
  }
  if (items && client_.dry_run()) {
    // Go on as if the deletion had been sent, so that the later steps are reported too.
    std::erase_if(*items, [](const Item& item) {
      return NeedsDeletion(item) && item.meta.finalizers.empty();
    });
  } else {
    items = List(target);
  }
  if (items) return assess(*items);
  return unlistable(items.error()) ? assess({}) : fail(items.error());
}

// The path of a version that has just been retired gives 404, while its objects still exist.
bool Sweep::MayHaveMoved(const client::ServedResource& target) {
  if (!target.Allows("list")) return false;
  const Result<client::Discovery> discovery = client::Discover(client_, stop_);
  return !discovery || std::ranges::any_of(discovery->Preferred(), [&](const auto& served) {
    return served.resource.Name() == target.resource.Name() && served.resource != target.resource;
  });
}

Result<std::vector<Item>> Sweep::List(const client::ServedResource& target, Symbol* version) {
  const bool pods = IsPods(target);
  if (!pods && !target.Allows("list")) {
    return Status(ApiError{.code = 405, .message = "cannot be listed"});
  }
  const Result<client::ObjectList> list =
      client_.List(target.resource, pods ? api::TypeOf<api::Pod>() : api::TypeOf<api::Object>(),
                   {.selection = {.ns = space_.meta.name}}, stop_);
  if (!list) return list.error();
  if (version != nullptr) *version = list->resource_version;
  std::vector<Item> items;
  for (const api::Ptr<api::Object>& object : list->items) {
    items.push_back(pods ? ItemOf(*std::static_pointer_cast<const api::Pod>(object))
                         : Item{.meta = object->meta});
  }
  return items;
}

Status Sweep::DeleteAll(const client::ServedResource& target, const Symbol& version) {
  if (target.Allows("deletecollection")) {
    // After the list, so that nothing at its version belongs to a namesake. However late the
    // deletion arrives, it spares what is made from now on.
    if (Status status = ConfirmNamespace(); !status.ok()) return status;
    client::Deletion deletion = InBackground();
    deletion.resource_version = version;
    Status status = client_.DeleteCollection(target.resource, space_.meta.name, deletion, stop_);
    const bool version_refused = !version.empty() && MayRefuseVersion(status);
    if (!IsUnsupported(status) && !TimedOut(status) && !version_refused) return status;
    if (TimedOut(status) && !target.Allows("list")) return status;
  }
  return DeleteOneByOne(target);
}

Status Sweep::DeleteOneByOne(const client::ServedResource& target) {
  const Result<std::vector<Item>> items = List(target);
  if (!items) return IsUnsupported(items.error()) ? Status() : items.error();
  // After the list, so that it vouches for each UID in it.
  if (Status status = ConfirmNamespace(); !status.ok()) return status;
  for (const Item& item : *items) {
    if (!NeedsDeletion(item)) continue;
    Status status =
        client_.Delete(target.resource, {.ns = space_.meta.name, .name = item.meta.name},
                       InBackground(item.meta.uid), stop_);
    if (!status.ok() && !IsUnsupported(status)) return status;
  }
  return {};
}

Status Sweep::ConfirmNamespace() {
  const Result<api::Ptr<api::Namespace>> live =
      client_.Get<api::Namespace>(space_.meta.key(), stop_);
  if (live && (*live)->meta.uid == space_.meta.uid) return {};
  if (!live && !live.error().ProvesAbsent(space_.meta.name)) return live.error();
  abort_.request_stop();
  return Cancelled();
}

}  // namespace skiff::controller::namespaces
