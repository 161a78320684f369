#include "pkg/controller/services/endpointslicemirroring/plan.h"

#include <algorithm>

#include "pkg/api/ip.h"
#include "pkg/base/strings.h"
#include "pkg/controller/services/packing.h"
#include "pkg/controller/services/service_tracker.h"

namespace skiff::controller::endpointslicemirroring {
namespace {

using services::EntrySet;

// What tells the slices of one Endpoints object apart.
struct Shape {
  Symbol family;
  services::SlicePorts ports;  // Sorted.

  auto operator<=>(const Shape&) const = default;
};
using Wanted = std::map<Shape, EntrySet>;

void AddSubset(const api::EndpointSubset& subset, size_t max, Wanted& wanted, Plan& plan) {
  services::SlicePorts ports;
  for (const api::EndpointPort& port : subset.ports) {
    ports.push_back({.name = port.name,
                     .protocol = port.protocol,
                     .app_protocol = port.app_protocol,
                     .port = port.port});
  }
  ports = services::Sorted(std::move(ports));

  size_t taken = 0;
  for (const bool ready : {true, false}) {
    for (const api::EndpointAddress& address : ready ? subset.ready : subset.not_ready) {
      if (taken == max) break;
      const std::optional<std::string> ip = api::CanonicalIp(address.ip);
      if (!ip) {
        ++plan.invalid;
        continue;
      }
      ++taken;
      api::SliceEntry entry{.addresses = {Symbol(*ip)},
                            .hostname = address.hostname,
                            .node_name = address.node_name,
                            .target = address.target,
                            .ready = ready};
      // Two spellings of one address make one entry, and not ready wins.
      EntrySet& entries = wanted[{.family = api::FamilyOf(*ip), .ports = ports}];
      entries.erase(entry);
      entries.insert(std::move(entry));
    }
  }
  plan.skipped += subset.ready.size() + subset.not_ready.size() - taken;
}

api::EndpointSlice EmptyMirror(const api::Endpoints& endpoints, const Shape& shape) {
  api::EndpointSlice slice = services::NewSlice(endpoints.meta, "Endpoints", shape.family);
  slice.labels =
      endpoints.labels.With(api::EndpointSlice::kServiceNameLabel, endpoints.meta.name)
          .With(api::EndpointSlice::kManagedByLabel, api::EndpointSlice::kMirroringController);
  slice.annotations = endpoints.annotations.Without(services::kTriggerTimeAnnotation)
                          .Without("kubectl.kubernetes.io/last-applied-configuration");
  slice.ports = shape.ports;
  return slice;
}

// Adds the differences to `changes`. True where there is none.
bool Compare(const api::EndpointSlice& stored, EntrySet wanted, services::EntryChanges& changes) {
  size_t same = 0;
  for (const api::SliceEntry& entry : stored.entries) {
    const auto match = wanted.extract(entry);
    if (!match) {
      ++changes.removed;
    } else if (services::SameState(entry, match.value())) {
      ++same;
    } else {
      ++changes.updated;
    }
  }
  changes.added += wanted.size();
  return wanted.empty() && same == stored.entries.size();
}

bool OwnedByPredecessor(const api::EndpointSlice& slice, const api::Endpoints& endpoints) {
  return std::ranges::any_of(slice.meta.owners, [&](const api::OwnerReference& owner) {
    return owner.kind == "Endpoints" && owner.name == endpoints.meta.name &&
           owner.uid != endpoints.meta.uid;
  });
}

// `stored` may be null.
void PlanSlice(const api::Endpoints& endpoints, const Shape& shape, EntrySet& entries,
               const api::EndpointSlice* stored, Plan& plan) {
  api::EndpointSlice slice = EmptyMirror(endpoints, shape);
  std::string reason = StrCat("mirror ", entries.size(), ' ', shape.family, " addresses");
  if (stored == nullptr) {
    plan.changes.added += entries.size();
  } else {
    if (Compare(*stored, entries, plan.changes)) {
      if (stored->labels == slice.labels && stored->annotations == slice.annotations &&
          !OwnedByPredecessor(*stored, endpoints)) {
        return;
      }
      reason = "mirror the metadata of its Endpoints";
    }
    services::TakePlaceOf(*stored, slice);
  }
  slice.entries = services::TakeSorted(entries);
  services::SliceWrites& writes = plan.families[shape.family];
  (stored == nullptr ? writes.creates : writes.updates)
      .push_back({.slice = std::move(slice), .reason = std::move(reason)});
}

}  // namespace

bool ShouldMirror(const api::Service* service, const api::Endpoints* endpoints) {
  return service != nullptr && service->selector.empty() && endpoints != nullptr &&
         endpoints->labels.Get("endpointslice.kubernetes.io/skip-mirror") != "true" &&
         !endpoints->annotations.Has(services::kLeaderAnnotation);
}

Plan PlanMirror(const api::Endpoints& endpoints, const services::Slices& stored,
                size_t max_per_subset) {
  Plan plan;
  Wanted wanted;
  for (const api::EndpointSubset& subset : services::Pack(endpoints.subsets)) {
    AddSubset(subset, max_per_subset, wanted, plan);
  }
  plan.totals = {.slices = wanted.size(), .fewest_slices = wanted.size()};

  std::map<Shape, const api::EndpointSlice*> kept;
  for (const auto& slice : stored) {
    const Shape shape{.family = slice->address_type, .ports = services::Sorted(slice->ports)};
    const bool is_wanted = wanted.contains(shape);
    if (is_wanted && kept.emplace(shape, slice.get()).second) continue;
    plan.changes.removed += slice->entries.size();
    plan.families[shape.family].deletes.push_back(
        {.slice = slice, .reason = is_wanted ? "it is a duplicate" : "no address has its ports"});
  }
  for (auto& [shape, entries] : wanted) {
    plan.totals.entries += entries.size();
    PlanSlice(endpoints, shape, entries, kept[shape], plan);
  }
  for (auto& [family, writes] : plan.families) {
    writes.Reuse();
    if (endpoints.meta.terminating()) writes.creates.clear();
  }
  return plan;
}

Plan PlanRemoval(const services::Slices& stored) {
  Plan plan;
  for (const auto& slice : stored) {
    plan.families[slice->address_type].deletes.push_back(
        {.slice = slice, .reason = "its Endpoints are gone or not to be mirrored"});
  }
  return plan;
}

}  // namespace skiff::controller::endpointslicemirroring
