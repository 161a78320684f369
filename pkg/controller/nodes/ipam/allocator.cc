#include "pkg/controller/nodes/ipam/allocator.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace skiff::controller::ipam {
namespace {

constexpr metrics::Family kAllocations{"node_ipam_controller_cidrset_cidrs_allocations_total",
                                       "Blocks that became taken."};
constexpr metrics::Family kReleases{"node_ipam_controller_cidrset_cidrs_releases_total",
                                    "Blocks that became free."};
constexpr metrics::Family kUsage{"node_ipam_controller_cidrset_usage_cidrs",
                                 "The share of blocks that are taken."};
// So spelt in kube-controller-manager.
constexpr metrics::Family kSize{"node_ipam_controller_cirdset_max_cidrs", "All blocks."};
constexpr metrics::Family kSkipped{"node_ipam_controller_cidrset_allocation_tries_per_request",
                                   "Taken blocks that an allocation skipped."};

double Usage(const Ledger& ledger) {
  return static_cast<double>(ledger.taken()) / static_cast<double>(ledger.size());
}

}  // namespace

Allocator::Allocator(const Layout& layout, metrics::Registry& metrics) {
  const MutexLock lock(mutex_);
  for (const auto& [range, node_prefix] : layout.pools) {
    const metrics::Labels labels{{"clusterCIDR", range.ToString()}};
    pools_.push_back(
        {.ledger = {range, node_prefix},
         .allocations = metrics.GetCounter(kAllocations, labels),
         .releases = metrics.GetCounter(kReleases, labels),
         .usage = metrics.GetGauge(kUsage, labels),
         .skipped = metrics.GetHistogram(kSkipped, metrics::ExponentialBuckets(1, 5, 5), labels)});
    metrics.GetGauge(kSize, labels).Set(static_cast<double>(pools_.back().ledger.size()));
  }
  HoldLocked(layout.service_ranges);
}

Allocator::Names Allocator::Note(const api::Node& node) {
  const MutexLock lock(mutex_);
  Holding& holding = holdings_[node.meta.uid];
  if (node.pod_cidrs.empty()) return {};
  Ranges ranges;
  for (const Symbol& text : node.pod_cidrs) {
    const std::optional<api::Cidr> range = api::Cidr::Parse(text);
    if (range) ranges.push_back(*range);
    const auto covers = [&](const Pool& pool) { return pool.ledger.range().Contains(*range); };
    LOG_IF(WARNING, !holding.stored && !(range && std::ranges::any_of(pools_, covers)))
        << "node " << node.meta.name << " keeps its range " << text
        << ", which does not lie in --cluster-cidr";
  }
  waiting_.erase(node.meta.name);
  HoldLocked(ranges);
  return ReleaseLocked(std::exchange(holding, {.ranges = ranges, .stored = true}).ranges);
}

Allocator::Names Allocator::Forget(const api::Node& node) {
  const MutexLock lock(mutex_);
  waiting_.erase(node.meta.name);
  const auto holding = holdings_.extract(node.meta.uid);
  return holding ? ReleaseLocked(holding.mapped().ranges) : Names();
}

bool Allocator::HasRangesOf(const api::ObjectMeta& node) {
  const MutexLock lock(mutex_);
  const auto holding = holdings_.find(node.uid);
  return holding != holdings_.end() && holding->second.stored;
}

std::optional<Allocator::Ranges> Allocator::Reserve(const api::ObjectMeta& node) {
  const MutexLock lock(mutex_);
  const auto holding = holdings_.find(node.uid);
  if (holding == holdings_.end() || holding->second.stored) return Ranges();
  Ranges& reserved = holding->second.ranges;
  if (!reserved.empty()) return reserved;

  const auto is_full = [](const Pool& pool) { return pool.ledger.taken() == pool.ledger.size(); };
  if (std::ranges::any_of(pools_, is_full)) {
    waiting_.insert(node.name);
    return std::nullopt;
  }
  for (Pool& pool : pools_) {
    const Ledger::Offer offer = pool.ledger.FindFree().value();
    pool.ledger.MoveCursorPast(offer.block);
    pool.skipped.Observe(static_cast<double>(offer.skipped));
    reserved.push_back(offer.block);
  }
  HoldLocked(reserved);
  return reserved;
}

void Allocator::HoldLocked(const Ranges& ranges) {
  for (Pool& pool : pools_) {
    for (const api::Cidr& range : ranges) {
      pool.allocations.Increment(static_cast<double>(pool.ledger.Hold(range)));
    }
    pool.usage.Set(Usage(pool.ledger));
  }
}

Allocator::Names Allocator::ReleaseLocked(const Ranges& ranges) {
  bool freed = false;
  for (Pool& pool : pools_) {
    for (const api::Cidr& range : ranges) {
      const std::uint64_t blocks = pool.ledger.Release(range);
      pool.releases.Increment(static_cast<double>(blocks));
      freed = freed || blocks > 0;
    }
    pool.usage.Set(Usage(pool.ledger));
  }
  return freed ? std::exchange(waiting_, {}) : Names();
}

}  // namespace skiff::controller::ipam
