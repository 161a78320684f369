#include "pkg/controller/services/endpointslice/hints.h"

#include <algorithm>
#include <cmath>

#include "pkg/base/strings.h"

namespace skiff::controller::endpointslice {
namespace {

using Hints = SharedList<api::Hint>;

// A zone's endpoints may get this many times their fair share of the traffic.
constexpr double kOverload = 1.2;

bool IsReady(const api::SliceEntry& entry) { return entry.ready.value_or(false); }

// An empty name stands for no hint.
bool Names(const Hints& hints, const Symbol& name) {
  return name.empty() ? hints.empty() : hints.size() == 1 && hints[0].name == name;
}

Hints HintFor(const Symbol& name) { return name.empty() ? Hints() : Hints{{.name = name}}; }

// Hints each ready entry to its own zone and node, or not, and removes all other hints.
void HintLocally(Draft& draft, bool by_zone, bool by_node) {
  const Symbol none;
  for (size_t i = 0; i < draft.size(); ++i) {
    const api::SliceEntry& entry = draft.entries()[i];
    const Symbol& zone = by_zone && IsReady(entry) ? entry.zone : none;
    const Symbol& node = by_node && IsReady(entry) ? entry.node_name : none;
    if (!Names(entry.for_zones, zone)) draft.Edit()[i].for_zones = HintFor(zone);
    if (!Names(entry.for_nodes, node)) draft.Edit()[i].for_nodes = HintFor(node);
  }
}

struct Quota {
  double target = 0;
  int minimum = 0;
  int maximum = 0;
  int hinted = 0;
  int to_give = 0;

  double surplus() const { return hinted - target; }
};
using Quotas = std::map<Symbol, Quota>;

Result<Quotas> QuotasFor(const Shares& shares, int ready) {
  if (shares.empty()) {
    return Failed(
        "Insufficient Node information: allocatable CPU or zone not specified on one or more "
        "nodes");
  }
  const std::string figures = StrCat(" (", ready, " endpoints, ", shares.size(), " zones)");
  if (ready < std::ssize(shares)) return Failed("Insufficient number of endpoints" + figures);

  Quotas quotas;
  int spare = ready;
  for (const auto& [zone, share] : shares) {
    const double fair = share * ready;
    const double minimum = std::ceil(fair * (1 / kOverload));
    quotas[zone] = {.target = std::max(fair, minimum), .minimum = static_cast<int>(minimum)};
    spare -= static_cast<int>(minimum);
  }
  if (spare < 0) {
    return Failed(
        "Unable to allocate minimum required endpoints to each zone without exceeding overload "
        "threshold" +
        figures);
  }
  for (auto& [zone, quota] : quotas) quota.maximum = quota.minimum + spare;
  return quotas;
}

// Counts a clean slice's hints, if all of them can stay.
bool KeepHints(const Draft& draft, Quotas& quotas) {
  Quotas with_these = quotas;
  for (const api::SliceEntry& entry : draft.entries()) {
    if (IsReady(entry) == entry.for_zones.empty()) return false;
    if (!IsReady(entry)) continue;
    const auto found = with_these.find(entry.for_zones[0].name);
    if (found == with_these.end() || ++found->second.hinted > found->second.maximum) return false;
  }
  quotas = std::move(with_these);
  return true;
}

// Returns the receiving zone of each move, and notes in `quotas` who gives.
std::vector<Symbol> PlanMoves(Quotas& quotas) {
  std::vector<Symbol> receivers;
  while (true) {
    const auto [poorest, richest] = std::ranges::minmax_element(
        quotas, {}, [](const Quotas::value_type& zone) { return zone.second.surplus(); });
    const double surplus = richest->second.surplus();
    const double deficit = -poorest->second.surplus();
    if (std::min(surplus, deficit) < 0.5 || std::max(surplus, deficit) < 1) return receivers;
    --richest->second.hinted;
    ++richest->second.to_give;
    ++poorest->second.hinted;
    receivers.push_back(poorest->first);
  }
}

void LendEntries(std::span<Draft> drafts, Quotas& quotas) {
  std::vector<Symbol> receivers = PlanMoves(quotas);
  for (Draft& draft : drafts) {
    if (!draft.dirty()) continue;
    for (api::SliceEntry& entry : draft.Edit()) {
      const auto home = quotas.find(entry.zone);
      if (!IsReady(entry) || home == quotas.end() || home->second.to_give == 0) continue;
      --home->second.to_give;
      entry.for_zones = HintFor(receivers.back());
      receivers.pop_back();
    }
  }
}

Status HintByShares(const Shares& shares, std::span<Draft> drafts) {
  int ready = 0;
  for (const Draft& draft : drafts) {
    ready += static_cast<int>(std::ranges::count_if(draft.entries(), IsReady));
  }
  Result<Quotas> quotas = QuotasFor(shares, ready);
  if (!quotas) return quotas.error();

  for (Draft& draft : drafts) {
    if (!draft.dirty() && !KeepHints(draft, *quotas)) draft.Edit();
  }
  for (Draft& draft : drafts) {
    if (!draft.dirty()) continue;
    HintLocally(draft, /*by_zone=*/true, /*by_node=*/false);
    for (const api::SliceEntry& entry : draft.entries()) {
      if (!IsReady(entry)) continue;
      if (entry.zone.empty()) return Failed("One or more endpoints do not have a zone specified");
      if (const auto home = quotas->find(entry.zone); home != quotas->end()) ++home->second.hinted;
    }
  }
  LendEntries(drafts, *quotas);
  return {};
}

}  // namespace

bool WantsAutoHints(const api::Service& service) {
  return service.topology_mode == "Auto" || service.topology_mode == "auto";
}

HintMode HintModeOf(const api::Service& service, bool prefer_same) {
  if (WantsAutoHints(service)) return HintMode::kAuto;
  for (const HintMode mode :
       {HintMode::kPreferClose, HintMode::kPreferSameZone, HintMode::kPreferSameNode}) {
    const bool enabled = prefer_same || mode == HintMode::kPreferClose;
    if (enabled && service.traffic_distribution == DistributionOf(mode)) return mode;
  }
  return HintMode::kNone;
}

std::string_view DistributionOf(HintMode mode) {
  switch (mode) {
    case HintMode::kPreferClose:
      return "PreferClose";
    case HintMode::kPreferSameZone:
      return "PreferSameZone";
    case HintMode::kPreferSameNode:
      return "PreferSameNode";
    default:
      return "";
  }
}

Symbol ZoneOf(const api::Node& node) { return node.labels.Get("topology.kubernetes.io/zone"); }

void ZoneCapacity::Replace(const api::Node* before, const api::Node* after) {
  if (before != nullptr) Count(*before, -1);
  if (after != nullptr) Count(*after, 1);
}

void ZoneCapacity::Count(const api::Node& node, int sign) {
  if (node.ready != api::ConditionStatus::kTrue ||
      node.labels.Has("node-role.kubernetes.io/control-plane") ||
      node.labels.Has("node-role.kubernetes.io/master")) {
    return;
  }
  const Symbol zone = ZoneOf(node);
  if (zone.empty() || node.allocatable_millicores <= 0) {
    incomplete_nodes_ += sign;
    return;
  }
  // A kubelet may claim any amount, and the sum must not overflow.
  constexpr std::int64_t kMostMillicores = 1'000'000'000'000;
  std::int64_t& total = millicores_[zone];
  total += sign * std::min(node.allocatable_millicores, kMostMillicores);
  if (total == 0) millicores_.erase(zone);
}

Shares ZoneCapacity::shares() const {
  Shares shares;
  if (incomplete_nodes_ > 0 || millicores_.size() < 2) return shares;
  double total = 0;
  for (const auto& [zone, millicores] : millicores_) total += static_cast<double>(millicores);
  for (const auto& [zone, millicores] : millicores_) {
    shares[zone] = static_cast<double>(millicores) / total;
  }
  return shares;
}

std::optional<std::string> ApplyHints(HintMode mode, const Shares& shares,
                                      std::span<Draft> drafts) {
  std::optional<std::string> refusal;
  if (mode == HintMode::kAuto) {
    const Status status = HintByShares(shares, drafts);
    if (status.ok()) return std::nullopt;
    refusal = status.message();
  }
  const bool by_zone = !DistributionOf(mode).empty();
  for (Draft& draft : drafts) HintLocally(draft, by_zone, mode == HintMode::kPreferSameNode);
  return refusal;
}

}  // namespace skiff::controller::endpointslice
