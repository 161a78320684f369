#include "pkg/controller/services/endpoints/plan.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "pkg/base/strings.h"
#include "pkg/controller/services/service_tracker.h"

namespace skiff::controller::endpoints {
namespace {

using services::Standing;
using services::Subsets;
using Addresses = std::vector<api::EndpointAddress>;
using AddressList = Addresses api::EndpointSubset::*;

constexpr AddressList kReady = &api::EndpointSubset::ready;
constexpr AddressList kNotReady = &api::EndpointSubset::not_ready;

Subsets WantedSubsets(const api::Service& service, const services::Pods& selected) {
  const Symbol& family = service.ip_families[0];
  services::GroupsByPorts<api::EndpointPort, api::EndpointSubset> groups(service);
  for (const api::Ptr<api::Pod>& pod : selected) {
    const Standing standing = services::StandingOf(service, *pod, family, /*node_exists=*/true);
    if (standing != Standing::kReady && standing != Standing::kNotReady) continue;
    Addresses& list = groups.Of(*pod).*(standing == Standing::kReady ? kReady : kNotReady);
    list.push_back({.ip = *services::IpOf(*pod, family),
                    .hostname = services::HostnameOf(service, *pod),
                    .node_name = pod->node_name,
                    .target = services::TargetOf(*pod)});
  }
  const bool needs_no_port = service.headless && service.ports.empty();
  Subsets subsets;
  for (auto& [ports, subset] : groups.all()) {
    if (ports.empty() && !needs_no_port) continue;
    subset.ports = ports;
    subsets.push_back(std::move(subset));
  }
  return services::Pack(subsets);
}

size_t Count(const Subsets& subsets, AddressList list) {
  size_t count = 0;
  for (const api::EndpointSubset& subset : subsets) count += (subset.*list).size();
  return count;
}

void ShareOut(Subsets& subsets, AddressList list, size_t budget) {
  const auto total = static_cast<double>(Count(subsets, list));
  size_t left = budget;
  for (api::EndpointSubset& subset : subsets) {
    Addresses& addresses = subset.*list;
    if (addresses.empty()) continue;
    const double share = static_cast<double>(addresses.size()) / total;
    const auto due = static_cast<size_t>(std::ceil(share * static_cast<double>(budget)));
    addresses.resize(std::min({due, left, addresses.size()}));
    left -= addresses.size();
  }
}

// Identifies a packed subset, since no two share a port.
api::EndpointPort LeastPort(const api::EndpointSubset& subset) {
  return subset.ports.empty() ? api::EndpointPort() : std::ranges::min(subset.ports);
}

// What truncation keeps depends on the order, so another writer's order must be ours too.
void OrderLike(const Subsets& stored, Subsets& wanted) {
  if (wanted.size() < 2) return;
  std::map<api::EndpointPort, size_t> places;
  for (size_t i = 0; i < stored.size(); ++i) places.emplace(LeastPort(stored[i]), i);
  std::ranges::stable_sort(wanted, {}, [&](const api::EndpointSubset& subset) {
    const auto place = places.find(LeastPort(subset));
    return place == places.end() ? stored.size() : place->second;
  });
}

bool SameAddress(const api::EndpointAddress& a, const api::EndpointAddress& b) {
  return a.ip == b.ip && a.hostname == b.hostname && a.node_name == b.node_name &&
         services::SameTarget(a.target, b.target);
}

bool SameAddresses(const Addresses& stored, const Addresses& wanted) {
  if (std::ranges::equal(stored, wanted, SameAddress)) return true;
  if (stored.size() != wanted.size() || std::ranges::is_sorted(stored, services::AddressBefore)) {
    return false;
  }
  Addresses sorted = stored;
  std::ranges::sort(sorted, services::AddressBefore);
  return std::ranges::equal(sorted, wanted, SameAddress);
}

bool SameSubset(const api::EndpointSubset& stored, const api::EndpointSubset& wanted) {
  return std::ranges::is_permutation(stored.ports, wanted.ports) &&
         SameAddresses(stored.ready, wanted.ready) &&
         SameAddresses(stored.not_ready, wanted.not_ready);
}

}  // namespace

bool Truncate(Subsets& subsets) {
  const size_t ready = Count(subsets, kReady);
  if (ready + Count(subsets, kNotReady) <= kCapacity) return false;
  if (ready > kCapacity) ShareOut(subsets, kReady, kCapacity);
  ShareOut(subsets, kNotReady, kCapacity - std::min(ready, kCapacity));
  std::erase_if(subsets, [](const api::EndpointSubset& subset) {
    return subset.ready.empty() && subset.not_ready.empty();
  });
  return true;
}

std::optional<Write> PlanEndpoints(const api::Service& service, const services::Pods& selected,
                                   const api::Endpoints* stored, std::optional<Time> trigger_time) {
  static const api::StringMap::Entry kManagedBy{.key = "endpoints.kubernetes.io/managed-by",
                                                .value = "endpoint-controller"};
  api::Endpoints next;
  next.subsets = WantedSubsets(service, selected);
  if (stored != nullptr) {
    static_cast<api::WholeObject&>(next) = *stored;
    OrderLike(stored->subsets, next.subsets);
  }
  next.meta.ns = service.meta.ns;
  next.meta.name = service.meta.name;
  next.labels = services::OutputLabels(service, {kManagedBy});
  const bool truncated = Truncate(next.subsets);
  next.annotations = truncated ? next.annotations.With(kOverCapacityAnnotation, "truncated")
                               : next.annotations.Without(kOverCapacityAnnotation);

  std::string reason;
  if (stored == nullptr || !std::ranges::equal(stored->subsets, next.subsets, SameSubset)) {
    reason = StrCat("list ", Count(next.subsets, kReady), " ready and ",
                    Count(next.subsets, kNotReady), " not ready addresses");
  } else if (stored->labels != next.labels) {
    reason = "copy the Service's labels";
  } else if (stored->annotations != next.annotations) {
    reason = truncated ? "mark as over capacity" : "no longer over capacity";
  } else {
    return std::nullopt;
  }
  next.annotations = services::WithTriggerTime(next.annotations, trigger_time);
  return Write{.endpoints = std::move(next), .reason = std::move(reason)};
}

}  // namespace skiff::controller::endpoints
