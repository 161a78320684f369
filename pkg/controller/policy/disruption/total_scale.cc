#include "pkg/controller/policy/disruption/total_scale.h"

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "pkg/base/strings.h"
#include "pkg/controller/policy/scale.h"

namespace skiff::controller::disruption {
namespace {

// FindController, for a reference of the kind's own group.
template <class Owner>
api::Ptr<Owner> FindInGroup(const cache::Lister<Owner>& owners, const api::ObjectMeta& meta,
                            bool was_extension = false) {
  api::Ptr<Owner> owner = FindController(owners, meta);
  if (!owner) return nullptr;
  const std::string_view group = api::GroupOf(ControllerOf(meta)->api_version);
  const bool fits = group == Owner::kResource.group || (was_extension && group == "extensions");
  return fits ? owner : nullptr;
}

}  // namespace

ScaleFinder::ScaleFinder(Context& context)
    : client_(context.client),
      served_(context.discovery, context.clock),
      deployments_(context.Require<api::Deployment>()),
      replica_sets_(context.Require<api::ReplicaSet>()),
      stateful_sets_(context.Require<api::StatefulSet>()),
      replication_controllers_(context.Require<api::ReplicationController>()) {}

void ScaleFinder::Feed(ControlLoop& loop,
                       const std::function<ControlLoop::Keys(const api::Object&)>& keys_of) {
  const auto watch = [&]<class T>(const cache::Lister<T>& workloads) {
    loop.Watches(workloads, keys_of,
                 {.on_update = Changed(&T::replicas, &api::ObjectMeta::owners), .replay = false});
  };
  watch(deployments_);
  watch(replica_sets_);
  watch(stateful_sets_);
  watch(replication_controllers_);
}

Result<TotalScale> ScaleFinder::Sum(const Pods& pods, const std::stop_token& stop) {
  TotalScale total;
  // Each controller's first pod by name speaks for it, so that an error reads the same each time.
  std::unordered_map<Symbol, const api::Pod*> first_of_controller;
  for (const api::Ptr<api::Pod>& pod : pods) {
    const api::OwnerReference* controller = ControllerOf(pod->meta);
    if (controller == nullptr) {
      total.met_unmanaged = true;
      continue;
    }
    const api::Pod*& first = first_of_controller[controller->uid];
    if (first == nullptr || pod->meta.name < first->meta.name) first = pod.get();
  }
  std::map<Symbol, const api::Pod*> by_name;
  for (const auto& [uid, pod] : first_of_controller) by_name.emplace(pod->meta.name, pod);

  std::unordered_set<Symbol> counted;
  for (const auto& [name, pod] : by_name) {
    const std::optional<Share> cached = FindCached(*pod);
    const Result<Share> share = cached ? Result<Share>(*cached) : ReadLive(*pod, stop);
    if (!share) return share.error();
    total.read_live = total.read_live || !cached;
    if (counted.insert(share->uid).second) total.replicas += share->replicas;
  }
  return total;
}

std::optional<ScaleFinder::Share> ScaleFinder::FindCached(const api::Pod& pod) const {
  const auto share_of = [](const auto& workload) -> std::optional<Share> {
    if (!workload) return std::nullopt;
    return Share{.uid = workload->meta.uid, .replicas = workload->replicas};
  };
  if (const auto set = FindInGroup(replica_sets_, pod.meta, /*was_extension=*/true)) {
    const api::OwnerReference* above = ControllerOf(set->meta);
    if (above == nullptr || above->kind != "Deployment") return share_of(set);
    return share_of(FindInGroup(deployments_, set->meta, /*was_extension=*/true));
  }
  if (const auto set = FindInGroup(stateful_sets_, pod.meta)) return share_of(set);
  return share_of(FindInGroup(replication_controllers_, pod.meta));
}

Result<ScaleFinder::Share> ScaleFinder::ReadLive(const api::Pod& pod, const std::stop_token& stop) {
  const api::OwnerReference& controller = *ControllerOf(pod.meta);
  const std::string_view api_version = controller.api_version;
  const std::string_view group = api::GroupOf(api_version);
  const std::string_view version = api_version.substr(group.empty() ? 0 : group.size() + 1);
  const Result<api::Resource> resource = served_.FindKind(group, version, controller.kind, stop);
  if (!resource) return resource.error();

  const Result<policy::Scale> scale =
      policy::ReadScale(client_, *resource, {.ns = pod.meta.ns, .name = controller.name}, stop);
  if (scale && scale->uid == controller.uid) {
    return Share{.uid = scale->uid, .replicas = scale->replicas};
  }
  if (!scale) {
    if (!scale.error().IsNotFound()) return scale.error();
    const Result<bool> has_scale = served_.HasScale(*resource, stop);
    if (!has_scale) return has_scale.error();
    if (!*has_scale) return Failed(resource->Name() + " does not implement the scale subresource");
  }
  return Failed(StrCat("found no controllers for pod \"", pod.meta.name, '"'));
}

}  // namespace skiff::controller::disruption
