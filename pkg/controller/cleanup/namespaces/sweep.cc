#include "pkg/controller/cleanup/namespaces/sweep.h"

#include <algorithm>
#include <functional>

#include "pkg/base/parallel.h"

namespace skiff::controller::namespaces {
namespace {

constexpr size_t kParallelResources = 4;

// Without the policy, a Job would get the finalizer `orphan`.
client::Deletion InBackground(Symbol uid = {}) {
  return {.uid = std::move(uid), .propagation = "Background", .reason = "its namespace is deleted"};
}

// Not a 404, which also comes from a server that lacks the resource, while its objects exist.
bool IsUnsupported(const Status& status) { return status.code() == 405; }

// The next object may well fare better.
bool IsAboutOneObject(const Status& status) {
  return status.fault() == Fault::kInvalid || status.code() == 400 || status.code() == 403 ||
         status.IsConflict() || status.code() == 422;
}

bool IsPods(const client::ServedResource& target) {
  return target.resource.Name() == api::Pod::kResource.Name();
}

}  // namespace

Findings Sweep::Run(const Targets& targets) {
  Findings findings{.discovery = targets.failure, .silent_api = targets.silent_api};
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
  std::erase_if(findings.leftovers, std::mem_fn(&Leftover::cleared));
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
  // What cannot be listed is deleted unseen, and then counts as empty. Pods need proof.
  return IsUnsupported(items.error()) && !IsPods(target) ? assess({}) : fail(items.error());
}

Result<std::vector<Item>> Sweep::List(const client::ServedResource& target, Symbol* version) {
  const bool pods = IsPods(target);
  if (!pods && !target.Allows("list")) {
    return Status(ApiError{.code = 405, .message = "cannot be listed"});
  }
  const Result<client::ObjectList> list =
      client_.List(target.resource, pods ? api::TypeOf<api::Pod>() : api::TypeOf<api::Object>(),
                   {.selection = {.ns = space_.meta.name}}, stop_);
  // An aggregated API may know only the namespaces in which it has something.
  if (!pods && list.status().ProvesAbsent(space_.meta.name)) return std::vector<Item>();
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
  if (!target.Allows("deletecollection")) return DeleteOneByOne(target, {});
  // After the list, so that nothing at its version belongs to a namesake. However late the
  // deletion arrives, it spares what is made from now on.
  if (Status status = ConfirmNamespace(); !status.ok()) return status;
  client::Deletion deletion = InBackground();
  deletion.resource_version = version;
  const Status status =
      client_.DeleteCollection(target.resource, space_.meta.name, deletion, stop_);
  return status.ok() ? status : DeleteOneByOne(target, status);
}

Status Sweep::DeleteOneByOne(const client::ServedResource& target, const Status& refusal) {
  const Result<std::vector<Item>> items = List(target);
  if (!items && !IsUnsupported(items.error())) return items.error();
  if (!items) {
    return IsUnsupported(refusal) || refusal.ProvesAbsent(space_.meta.name) ? Status() : refusal;
  }
  // After the list, so that it vouches for each UID in it.
  if (Status status = ConfirmNamespace(); !status.ok()) return status;
  Status failure;
  for (const Item& item : *items) {
    if (!NeedsDeletion(item)) continue;
    Status status =
        client_.Delete(target.resource, {.ns = space_.meta.name, .name = item.meta.name},
                       InBackground(item.meta.uid), stop_);
    // The list that follows tells whether it is gone.
    if (status.ok() || status.IsNotFound() || IsUnsupported(status)) continue;
    if (!IsAboutOneObject(status)) return status;
    if (failure.ok()) failure = std::move(status);
  }
  return failure;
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
