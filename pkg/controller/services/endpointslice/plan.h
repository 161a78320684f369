#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "pkg/controller/services/endpointslice/hints.h"
#include "pkg/controller/services/membership.h"
#include "pkg/controller/services/slices.h"

namespace skiff::controller::endpointslice {

struct Topology {
  std::unordered_map<Symbol, Symbol> zones;  // Of every node. Empty where it has none.
  Shares shares;
};

struct PlanOptions {
  size_t max_entries = 0;  // Of a slice.
  HintMode hints = HintMode::kNone;
  std::optional<Time> trigger_time;
};

struct FamilyPlan {
  Symbol family;
  services::SliceWrites writes;
  services::EntryChanges changes;
  std::optional<std::string> auto_refusal;  // Why Auto gives no hints.
};

struct Plan {
  std::vector<FamilyPlan> families;
  services::SliceWrites former_families;
  services::Pods on_missing_nodes;  // Left out. Sorted by name.
  services::SliceTotals totals;
};

Plan PlanSlices(const api::Service& service, const services::Pods& selected,
                const services::Slices& stored, const Topology& topology,
                const PlanOptions& options);

}  // namespace skiff::controller::endpointslice
