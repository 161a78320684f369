#include "pkg/controller/services/endpointslice/plan.h"

#include <algorithm>
#include <map>
#include <span>

#include "pkg/base/strings.h"
#include "pkg/controller/services/service_tracker.h"

namespace skiff::controller::endpointslice {
namespace {

using services::EntrySet;
using services::SlicePorts;
using services::Slices;
using services::Standing;
using Groups = services::GroupsByPorts<api::SlicePort, EntrySet>;

bool IsOwnedBy(const api::EndpointSlice& slice, const api::Service& service) {
  return std::ranges::any_of(slice.meta.owners, [&](const api::OwnerReference& owner) {
    return owner.uid == service.meta.uid && owner.kind == "Service" && owner.api_version == "v1";
  });
}

api::StringMap LabelsFor(const api::Service& service) {
  static const Symbol kServiceName = api::EndpointSlice::kServiceNameLabel;
  static const api::StringMap::Entry kManagedBy{.key = api::EndpointSlice::kManagedByLabel,
                                                .value = api::EndpointSlice::kSliceController};
  return services::OutputLabels(service,
                                {kManagedBy, {.key = kServiceName, .value = service.meta.name}});
}

// Moves entries from the front of `fresh` into the slice until it holds `max`.
void Fill(Draft& draft, std::span<api::SliceEntry>& fresh, size_t max) {
  while (!fresh.empty() && draft.size() < max) {
    draft.Edit().push_back(std::move(fresh.front()));
    fresh = fresh.subspan(1);
  }
}

// Plans one address family, and adds its figures and left-out pods to the Service's plan.
class FamilyPlanner {
 public:
  FamilyPlanner(const api::Service& service, const Symbol& family, const Topology& topology,
                const PlanOptions& options, Plan& whole)
      : service_(service),
        topology_(topology),
        options_(options),
        labels_(LabelsFor(service)),
        whole_(whole),
        plan_(whole.families.emplace_back(FamilyPlan{.family = family})) {}

  void Run(const services::Pods& selected, const Slices& stored) {
    std::map<SlicePorts, Slices> by_ports = SortOut(stored);
    Groups groups(service_);
    for (const api::Ptr<api::Pod>& pod : selected) AddEntry(pod, groups);
    for (auto& [ports, wanted] : groups.all()) {
      whole_.totals.entries += wanted.size();
      whole_.totals.fewest_slices +=
          (wanted.size() + options_.max_entries - 1) / options_.max_entries;
      const auto matching = by_ports.extract(services::Sorted(ports));
      ReconcileGroup(ports, wanted, matching ? matching.mapped() : Slices());
    }
    for (const auto& [ports, slices] : by_ports) {
      for (const auto& slice : slices) {
        plan_.changes.removed += slice->entries.size();
        plan_.writes.deletes.push_back({.slice = slice, .reason = "no pod has its ports"});
      }
    }
    if (drafts_.empty()) AddPlaceholder();
    whole_.totals.slices += drafts_.size();

    plan_.auto_refusal = ApplyHints(options_.hints, topology_.shares, drafts_);
    for (Draft& draft : drafts_) {
      if (draft.dirty()) AddWrite(draft);
    }
    plan_.writes.Reuse();
    if (service_.meta.terminating()) plan_.writes.creates.clear();
  }

 private:
  std::map<SlicePorts, Slices> SortOut(const Slices& stored) {
    // The garbage collector is then taking our owner references off, so that the slices stay.
    const bool orphaning = service_.meta.terminating() && service_.meta.HasFinalizer("orphan");
    std::map<SlicePorts, Slices> owned;
    for (const auto& slice : stored) {
      if (slice->address_type != plan_.family) continue;
      if (IsOwnedBy(*slice, service_)) {
        owned[services::Sorted(slice->ports)].push_back(slice);
      } else if (!orphaning) {
        plan_.writes.deletes.push_back(
            {.slice = slice, .reason = "its Service does not own it", .reusable = false});
      }
    }
    return owned;
  }

  void AddEntry(const api::Ptr<api::Pod>& pod, Groups& groups) {
    const auto node = topology_.zones.find(pod->node_name);
    const bool node_exists = node != topology_.zones.end();
    const Standing standing = services::StandingOf(service_, *pod, plan_.family, node_exists);
    if (standing == Standing::kNodeMissing) whole_.on_missing_nodes.push_back(pod);
    if (standing < Standing::kTerminating) return;
    groups.Of(*pod).insert({.addresses = pod->ips.size() == 1 ? pod->ips
                                                              : SharedList<Symbol>{*services::IpOf(
                                                                    *pod, plan_.family)},
                            .hostname = services::HostnameOf(service_, *pod),
                            .node_name = pod->node_name,
                            .zone = node_exists ? node->second : Symbol(),
                            .target = services::TargetOf(*pod),
                            .ready = standing == Standing::kReady,
                            .serving = pod->ready == api::ConditionStatus::kTrue,
                            .terminating = pod->meta.terminating()});
  }

  void ReconcileGroup(const SlicePorts& ports, EntrySet& wanted, const Slices& stored) {
    const size_t first = drafts_.size();
    for (const auto& slice : stored) {
      Draft draft = Refresh(slice, wanted);
      if (draft.size() > 0) {
        drafts_.push_back(std::move(draft));
      } else {
        plan_.writes.deletes.push_back({.slice = slice, .reason = "no endpoint is left in it"});
      }
    }
    if (wanted.empty()) return;
    plan_.changes.added += wanted.size();
    std::vector<api::SliceEntry> entries = services::TakeSorted(wanted);
    std::span<api::SliceEntry> fresh = entries;
    const size_t max = options_.max_entries;

    std::vector<size_t> fullest_first;
    for (size_t i = first; i < drafts_.size(); ++i) fullest_first.push_back(i);
    std::ranges::stable_sort(fullest_first, std::greater(),
                             [&](size_t i) { return drafts_[i].size(); });
    for (const size_t i : fullest_first) {
      if (drafts_[i].dirty()) Fill(drafts_[i], fresh, max);
    }
    while (fresh.size() >= max) Fill(drafts_.emplace_back(ports), fresh, max);
    if (fresh.empty()) return;
    const auto roomy = std::ranges::find_if(
        fullest_first, [&](size_t i) { return drafts_[i].size() + fresh.size() <= max; });
    Fill(roomy != fullest_first.end() ? drafts_[*roomy] : drafts_.emplace_back(ports), fresh, max);
  }

  // Brings a slice's entries up to date, and takes those that it holds out of `wanted`.
  Draft Refresh(const api::Ptr<api::EndpointSlice>& slice, EntrySet& wanted) {
    Draft draft(slice);
    size_t kept = 0;
    for (const api::SliceEntry& entry : slice->entries) {
      const auto match = wanted.extract(entry);
      if (!match) {
        ++plan_.changes.removed;
        draft.Edit();
        continue;
      }
      if (!services::SameState(entry, match.value())) {
        ++plan_.changes.updated;
        draft.Edit()[kept] = std::move(match.value());
      } else if (draft.dirty()) {
        draft.Edit()[kept] = entry;
      }
      ++kept;
    }
    if (draft.dirty() || slice->labels != labels_) draft.Edit().resize(kept);
    return draft;
  }

  // Tells readers that the Service has been seen, and has no endpoints.
  void AddPlaceholder() {
    ++whole_.totals.fewest_slices;
    auto& deletes = plan_.writes.deletes;
    const auto existing = std::ranges::find_if(deletes, [&](const auto& removal) {
      const api::EndpointSlice& slice = *removal.slice;
      return removal.reusable && slice.entries.empty() && slice.ports.empty() &&
             slice.labels == labels_;
    });
    if (existing == deletes.end()) {
      drafts_.emplace_back(SlicePorts());
      return;
    }
    drafts_.emplace_back(existing->slice);
    deletes.erase(existing);
  }

  void AddWrite(Draft& draft) {
    const api::EndpointSlice* stored = draft.stored().get();
    const bool same_entries = stored != nullptr && stored->entries == draft.entries();
    // Auto may have worked out the very hints that a slice had.
    if (same_entries && stored->labels == labels_) return;

    api::EndpointSlice slice = services::NewSlice(service_.meta, "Service", plan_.family);
    if (stored != nullptr) static_cast<api::WholeObject&>(slice) = *stored;
    slice.labels = labels_;
    slice.annotations = services::WithTriggerTime(slice.annotations, options_.trigger_time);
    slice.ports = draft.ports();
    slice.entries = std::move(draft.Edit());

    const auto ready = std::ranges::count(slice.entries, true, &api::SliceEntry::ready);
    std::string reason = same_entries ? "copy the Service's labels"
                                      : StrCat("list ", slice.entries.size(), ' ', plan_.family,
                                               " endpoints, ", ready, " of them ready");
    (stored != nullptr ? plan_.writes.updates : plan_.writes.creates)
        .push_back({.slice = std::move(slice), .reason = std::move(reason)});
  }

  const api::Service& service_;
  const Topology& topology_;
  const PlanOptions& options_;
  const api::StringMap labels_;
  Plan& whole_;
  FamilyPlan& plan_;
  std::vector<Draft> drafts_;
};

}  // namespace

Plan PlanSlices(const api::Service& service, const services::Pods& selected, const Slices& stored,
                const Topology& topology, const PlanOptions& options) {
  Plan plan;
  for (const Symbol& family : service.ip_families) {
    if (!services::IsKnownAddressType(family)) continue;
    FamilyPlanner(service, family, topology, options, plan).Run(selected, stored);
  }
  for (const auto& slice : stored) {
    if (!std::ranges::contains(service.ip_families, slice->address_type)) {
      plan.former_families.deletes.push_back(
          {.slice = slice, .reason = "its Service lacks that address family"});
    }
  }
  services::Pods& skipped = plan.on_missing_nodes;
  std::ranges::sort(skipped, {}, [](const auto& pod) { return pod->meta.name.view(); });
  skipped.erase(std::ranges::unique(skipped).begin(), skipped.end());
  return plan;
}

}  // namespace skiff::controller::endpointslice
