#include "pkg/controller/nodes/nodelifecycle/zones.h"

#include <glog/logging.h>

#include <algorithm>
#include <unordered_set>

#include "pkg/base/strings.h"
#include "pkg/controller/nodes/nodelifecycle/plan.h"

namespace skiff::controller::nodelifecycle {
namespace {

constexpr metrics::Family kSize{.name = "node_collector_zone_size",
                                .help = "Nodes that count in the zone."};
constexpr metrics::Family kUnhealthy{.name = "node_collector_unhealthy_nodes_in_zone",
                                     .help = "Counted nodes of the zone that are not ready."};
constexpr metrics::Family kHealth{.name = "node_collector_zone_health",
                                  .help = "Percentage of the zone's counted nodes that are ready."};
constexpr metrics::Family kEvictions{.name = "node_collector_evictions_total",
                                     .help = "NoExecute taints added from the zone's queue."};

constexpr int kFewestForDisruption = 3;

}  // namespace

std::string ZoneOf(const api::Node& node) {
  const auto label = [&](std::string_view preferred, std::string_view other) {
    const std::optional<Symbol> value = node.labels.Find(preferred);
    return value ? *value : node.labels.Get(other);
  };
  const Symbol region =
      label("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region");
  const Symbol zone =
      label("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone");
  return region.empty() && zone.empty() ? "" : StrCat(region, ':', '\0', ':', zone);
}

double RateOf(const ZoneCount& count, const ZonePolicy& policy) {
  // In 32 bits, as the reference decides a share that is right at the threshold.
  const bool partly_disrupted =
      count.not_ready < count.size && count.not_ready >= kFewestForDisruption &&
      static_cast<float>(count.not_ready) / static_cast<float>(count.size) >=
          static_cast<float>(policy.unhealthy_share);
  if (!partly_disrupted) return policy.rate;
  return count.size > policy.large_size ? policy.secondary_rate : 0;
}

TaintLimiter::TaintLimiter(double rate, Instant now)
    : rate_(rate), next_token_(rate > 0 ? now : Instant::max()) {}

Instant TaintLimiter::OneIntervalAfter(Instant now) const {
  return rate_ > 0 ? now + FromSeconds(1 / rate_) : Instant::max();
}

void TaintLimiter::SetRate(double rate, Instant now) {
  if (rate == rate_) return;
  rate_ = rate;
  if (rate <= 0 || next_token_ > now) next_token_ = OneIntervalAfter(now);
}

bool TaintLimiter::TryTake(Instant now) {
  if (next_token_ > now) return false;
  next_token_ = OneIntervalAfter(now);
  return true;
}

void Zones::Zone::Report(const ZoneCount& count) const {
  size->Set(count.size);
  unhealthy->Set(count.not_ready);
  health->Set(count.size == 0 ? 100 : 100.0 * (count.size - count.not_ready) / count.size);
}

void Zones::Zone::KeepWaiting(const std::vector<Symbol>& nodes) {
  std::unordered_set<Symbol> unplaced(nodes.begin(), nodes.end());
  std::erase_if(waiting, [&](const Symbol& node) { return !unplaced.contains(node); });
  for (const Symbol& node : waiting) unplaced.erase(node);
  for (const Symbol& node : nodes) {
    if (unplaced.contains(node)) waiting.push_back(node);
  }
}

Instant Zones::Zone::NextTurn() const {
  return waiting.empty() ? Instant::max() : limiter.next_token();
}

Zones::Zone& Zones::FindOrAdd(const std::string& key, Instant now) {
  if (const auto found = zones_.find(key); found != zones_.end()) return found->second;
  const metrics::Labels labels{{"zone", key}};
  Zone zone{.limiter = TaintLimiter(policy_.rate, now),
            .size = &metrics_.GetGauge(kSize, labels),
            .unhealthy = &metrics_.GetGauge(kUnhealthy, labels),
            .health = &metrics_.GetGauge(kHealth, labels),
            .evictions = &metrics_.GetCounter(kEvictions, labels)};
  return zones_.emplace(key, std::move(zone)).first->second;
}

void Zones::Judge(const std::vector<Member>& members, Instant now) {
  struct DependentSearch {
    ZoneCount count;
    std::vector<Symbol> waiting;
  };
  std::map<std::string, DependentSearch> by_zone;
  ZoneCount total;
  for (const auto& [node, skipped] : members) {
    DependentSearch& search = by_zone[ZoneOf(*node)];
    if (skipped) continue;
    if (AwaitsNoExecute(*node)) search.waiting.push_back(node->meta.name);
    if (node->labels.Has("node.kubernetes.io/exclude-disruption")) continue;
    for (ZoneCount* count : {&search.count, &total}) {
      ++count->size;
      if (node->ready != api::ConditionStatus::kTrue) ++count->not_ready;
    }
  }

  const bool was_all_down =
      std::exchange(all_down_, total.size > 0 && total.not_ready == total.size);
  LOG_IF(WARNING, all_down_ && !was_all_down) << "no node is ready: evictions stop";
  LOG_IF(INFO, was_all_down && !all_down_) << "not every node is down any more: evictions resume";

  std::erase_if(zones_, [&](const auto& entry) {
    const bool vanished = !by_zone.contains(entry.first);
    if (vanished) entry.second.Report({});
    return vanished;
  });
  for (auto& [key, search] : by_zone) {
    if (all_down_) search.waiting.clear();
    Zone& zone = FindOrAdd(key, now);
    zone.Report(search.count);
    zone.limiter.SetRate(all_down_ ? 0 : RateOf(search.count, policy_), now);
    zone.KeepWaiting(search.waiting);
  }
}

std::vector<Zones::Turn> Zones::TakeTurns(Instant now) {
  std::vector<Turn> turns;
  for (auto& [key, zone] : zones_) {
    if (zone.NextTurn() > now || !zone.limiter.TryTake(now)) continue;
    turns.push_back({.zone = key, .node = zone.waiting.front(), .evictions = zone.evictions});
    zone.waiting.pop_front();
  }
  return turns;
}

Instant Zones::NextTurn() const {
  Instant next = Instant::max();
  for (const auto& [key, zone] : zones_) next = std::min(next, zone.NextTurn());
  return next;
}

}  // namespace skiff::controller::nodelifecycle
