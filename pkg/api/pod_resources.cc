// What a pod is charged in a quota. It must equal what admission charges, exactly.

#include <algorithm>

#include "pkg/api/pod_wire.h"

namespace skiff::api::pod_wire {
namespace {

// Amounts by name, before they are interned.
class Tally {
 public:
  Tally() = default;
  explicit Tally(const MapOf<Quantity>& quantities) {
    entries_.reserve(quantities.entries.size());
    for (const auto& [name, quantity] : quantities.entries) {
      (*this)[name] = Amount::Parse(quantity.text).value_or(Amount());
    }
  }

  Amount& operator[](Text name) {
    const auto place = std::ranges::lower_bound(entries_, name, {}, &Entry::first);
    if (place != entries_.end() && place->first == name) return place->second;
    return entries_.emplace(place, name, Amount())->second;
  }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  void Add(const Tally& other) {
    for (const auto& [name, amount] : other) (*this)[name] += amount;
  }
  void RaiseTo(const Tally& other) {
    for (const auto& [name, amount] : other) {
      Amount& own = (*this)[name];
      own = std::max(own, amount);
    }
  }
  bool IsAboveZero(Text name) const {
    const auto place = std::ranges::lower_bound(entries_, name, {}, &Entry::first);
    return place != entries_.end() && place->first == name && place->second > Amount();
  }

  Amounts Intern() const {
    std::vector<NamedAmount> amounts;
    amounts.reserve(entries_.size());
    for (const auto& [name, amount] : entries_) amounts.push_back({.name = name, .amount = amount});
    return amounts;
  }

 private:
  using Entry = std::pair<Text, Amount>;
  std::vector<Entry> entries_;  // Sorted.
};

using Side = MapOf<Quantity> Requirements::*;

// What the kubelet reports of containers' resources, which differs from the spec during a resize.
class Resizes {
 public:
  Resizes() = default;
  explicit Resizes(const State& status)
      : infeasible_(std::ranges::any_of(status.conditions, [](const Condition& condition) {
          return condition.type == "PodResizePending" && condition.reason == "Infeasible";
        })) {
    for (const auto* list : {&status.containers, &status.init_containers}) {
      for (const ContainerStatus& container : *list) {
        if (container.resources) reports_.push_back(&container);
      }
    }
    std::ranges::sort(reports_, {}, &ContainerStatus::name);
  }

  Tally AmountsOf(const Container& container, Side side) const {
    const auto report =
        std::ranges::lower_bound(reports_, container.name, {}, &ContainerStatus::name);
    if (report == reports_.end() || (*report)->name != container.name) {
      return Tally(container.resources.*side);
    }
    Tally amounts = infeasible_ ? Tally() : Tally(container.resources.*side);
    amounts.RaiseTo(Tally(*(*report)->resources.*side));
    if (side == &Requirements::requests) amounts.RaiseTo(Tally((*report)->allocated));
    return amounts;
  }

 private:
  bool infeasible_ = false;
  std::vector<const ContainerStatus*> reports_;  // By name.
};

Amounts Effective(const Spec& spec, const Resizes& resizes, Side side) {
  Tally total;
  for (const Container& container : spec.containers) total.Add(resizes.AmountsOf(container, side));
  Tally sidecars;
  Tally most_while_starting;
  for (const Container& container : spec.init_containers) {
    if (container.is_sidecar()) {
      sidecars.Add(resizes.AmountsOf(container, side));
      continue;
    }
    Tally starting(container.resources.*side);
    starting.Add(sidecars);
    most_while_starting.RaiseTo(starting);
  }
  total.Add(sidecars);
  total.RaiseTo(most_while_starting);

  for (const auto& [name, amount] : Tally(spec.resources.*side)) {
    if (name == "cpu" || name == "memory" || name.starts_with("hugepages-")) total[name] = amount;
  }
  for (const auto& [name, amount] : Tally(spec.overhead)) {
    if (side == &Requirements::requests || total.IsAboveZero(name)) total[name] += amount;
  }
  return total.Intern();
}

std::vector<ContainerRequests> RequestsByContainer(const Spec& spec) {
  std::vector<ContainerRequests> all;
  const auto keep = [&](const Container& container) {
    all.push_back(
        {.name = container.name, .requests = Tally(container.resources.requests).Intern()});
  };
  std::ranges::for_each(spec.containers, keep);
  for (const Container& container : spec.init_containers) {
    if (container.is_sidecar()) keep(container);
  }
  return all;
}

bool AsksForCpuOrMemory(const Requirements& resources) {
  return std::ranges::any_of(std::array{&resources.requests, &resources.limits}, [](auto* side) {
    const Tally amounts(*side);
    return amounts.IsAboveZero("cpu") || amounts.IsAboveZero("memory");
  });
}

bool IsBestEffort(const Spec& spec, const State& status) {
  if (!status.qos_class.empty()) return status.qos_class == "BestEffort";
  return !AsksForCpuOrMemory(spec.resources) &&
         std::ranges::none_of(spec.containers, AsksForCpuOrMemory, &Container::resources) &&
         std::ranges::none_of(spec.init_containers, AsksForCpuOrMemory, &Container::resources);
}

bool CrossesNamespaces(const PodAffinity& affinity) {
  return std::ranges::any_of(affinity.required, &PodTerm::crosses_namespaces) ||
         std::ranges::any_of(affinity.preferred, &PodTerm::crosses_namespaces,
                             &WeightedPodTerm::term);
}

}  // namespace

PodResources ResourcesOf(const Spec& spec, const State& status) {
  const Resizes resizes(status);
  PodResources resources{.requests = Effective(spec, resizes, &Requirements::requests),
                         .limits = Effective(spec, resizes, &Requirements::limits),
                         .containers = RequestsByContainer(spec),
                         .priority_class = spec.priority_class,
                         .has_deadline = spec.deadline_seconds.has_value(),
                         .best_effort = IsBestEffort(spec, status),
                         .cross_namespace_affinity = CrossesNamespaces(spec.affinity) ||
                                                     CrossesNamespaces(spec.anti_affinity)};
  if (!spec.resources.requests.entries.empty()) {
    resources.pod_level_requests = Effective(spec, Resizes(), &Requirements::requests);
  }
  return resources;
}

}  // namespace skiff::api::pod_wire
