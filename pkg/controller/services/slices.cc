#include "pkg/controller/services/slices.h"

#include <algorithm>
#include <tuple>

#include "pkg/base/strings.h"
#include "pkg/controller/services/membership.h"

namespace skiff::controller::services {
namespace {

metrics::Counter& ChangeCounter(metrics::Registry& metrics, std::string_view prefix,
                                const std::string& operation) {
  return metrics.GetCounter(
      {.name = StrCat(prefix, "changes"), .help = "EndpointSlices written, by operation."},
      {{"operation", operation}});
}

void Move(metrics::Gauge& gauge, size_t from, size_t to) {
  gauge.Increment(static_cast<double>(to));
  gauge.Decrement(static_cast<double>(from));
}

}  // namespace

std::optional<api::ObjectKey> ServiceOf(const api::EndpointSlice& slice, std::string_view manager) {
  if (slice.meta.terminating() || !IsKnownAddressType(slice.address_type) ||
      slice.labels.Get(api::EndpointSlice::kManagedByLabel) != manager) {
    return std::nullopt;
  }
  Symbol service = slice.labels.Get(api::EndpointSlice::kServiceNameLabel);
  if (service.empty()) return std::nullopt;
  return api::ObjectKey{.ns = slice.meta.ns, .name = std::move(service)};
}

SlicePorts Sorted(SlicePorts ports) {
  std::ranges::sort(ports);
  return ports;
}

size_t EntryIdentity::operator()(const api::SliceEntry& entry) const noexcept {
  return HashOf(entry.addresses, entry.target.name);
}

bool EntryIdentity::operator()(const api::SliceEntry& a, const api::SliceEntry& b) const {
  return a.addresses == b.addresses && a.hostname == b.hostname && a.target.ns == b.target.ns &&
         a.target.name == b.target.name;
}

bool SameState(const api::SliceEntry& a, const api::SliceEntry& b) {
  return a.ready == b.ready && a.serving == b.serving && a.terminating == b.terminating &&
         a.node_name == b.node_name && a.zone == b.zone && SameTarget(a.target, b.target);
}

std::vector<api::SliceEntry> TakeSorted(EntrySet& entries) {
  std::vector<api::SliceEntry> taken;
  taken.reserve(entries.size());
  while (!entries.empty()) taken.push_back(std::move(entries.extract(entries.begin()).value()));
  std::ranges::sort(taken, {}, [](const api::SliceEntry& entry) {
    return std::tie(entry.target.name, entry.addresses[0], entry.hostname, entry.target.ns);
  });
  return taken;
}

api::EndpointSlice NewSlice(const api::ObjectMeta& owner, std::string_view owner_kind,
                            const Symbol& family) {
  api::EndpointSlice slice;
  slice.meta.ns = owner.ns;
  slice.meta.owners = {{.api_version = "v1",
                        .kind = owner_kind,
                        .name = owner.name,
                        .uid = owner.uid,
                        .controller = true,
                        .block_owner_deletion = true}};
  slice.generate_name = StrCat(owner.name, '-');
  slice.address_type = family;
  return slice;
}

void TakePlaceOf(const api::EndpointSlice& stored, api::EndpointSlice& slice) {
  slice.meta.name = stored.meta.name;
  slice.meta.uid = stored.meta.uid;
  slice.meta.resource_version = stored.meta.resource_version;
  slice.meta.finalizers = stored.meta.finalizers;
}

void SliceWrites::Reuse() {
  std::erase_if(deletes, [&](const Removal& removal) {
    if (creates.empty() || !removal.reusable) return false;
    TakePlaceOf(*removal.slice, creates.back().slice);
    updates.push_back(std::move(creates.back()));
    creates.pop_back();
    return true;
  });
}

SliceWriter::SliceWriter(metrics::Registry& metrics, std::string_view prefix)
    : creates_(ChangeCounter(metrics, prefix, "create")),
      updates_(ChangeCounter(metrics, prefix, "update")),
      deletes_(ChangeCounter(metrics, prefix, "delete")),
      added_(metrics.GetHistogram({.name = StrCat(prefix, "endpoints_added_per_sync"),
                                   .help = "Endpoints that a sync adds."},
                                  EntryBuckets())),
      removed_(metrics.GetHistogram({.name = StrCat(prefix, "endpoints_removed_per_sync"),
                                     .help = "Endpoints that a sync removes."},
                                    EntryBuckets())),
      entries_(metrics.GetGauge({.name = StrCat(prefix, "endpoints_desired"),
                                 .help = "Endpoints that the slices should hold."})),
      slices_(metrics.GetGauge({.name = StrCat(prefix, "num_endpoint_slices"),
                                .help = "EndpointSlices that the controller keeps."})),
      fewest_slices_(
          metrics.GetGauge({.name = StrCat(prefix, "desired_endpoint_slices"),
                            .help = "EndpointSlices that perfect packing would need."})) {
  // They move by differences, and outlive a controller that is made anew.
  for (metrics::Gauge* gauge : {&entries_, &slices_, &fewest_slices_}) gauge->Set(0);
}

Status SliceWriter::Send(const SliceWrites& writes, SliceOutputs::Sync& sync) {
  for (const auto& [slice, reason] : writes.creates) {
    if (const Status status = sync.Create(slice, reason); !status.ok()) {
      return status.In("failed to create an EndpointSlice");
    }
    creates_.Increment();
  }
  for (const auto& [slice, reason] : writes.updates) {
    if (const Status status = sync.Update(slice, reason); !status.ok()) {
      return status.In(StrCat("failed to update EndpointSlice ", slice.meta.name));
    }
    updates_.Increment();
  }
  for (const SliceWrites::Removal& removal : writes.deletes) {
    if (const Status status = sync.Delete(*removal.slice, removal.reason); !status.ok()) {
      return status.In(StrCat("failed to delete EndpointSlice ", removal.slice->meta.name));
    }
    deletes_.Increment();
  }
  return {};
}

void SliceWriter::Observe(const EntryChanges& changes) {
  added_.Observe(static_cast<double>(changes.added));
  removed_.Observe(static_cast<double>(changes.removed));
}

void SliceWriter::SetTotals(const api::ObjectKey& key, const SliceTotals& totals) {
  const MutexLock lock(mutex_);
  const SliceTotals before = std::exchange(totals_[key], totals);
  if (totals == SliceTotals()) totals_.erase(key);
  if (totals == before) return;
  Move(entries_, before.entries, totals.entries);
  Move(slices_, before.slices, totals.slices);
  Move(fewest_slices_, before.fewest_slices, totals.fewest_slices);
}

}  // namespace skiff::controller::services
