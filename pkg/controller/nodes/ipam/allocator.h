#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/nodes/ipam/layout.h"
#include "pkg/controller/nodes/ipam/ledger.h"
#include "pkg/metrics/registry.h"

namespace skiff::controller::ipam {

// Which Node, by its UID, holds which ranges. Thread-safe.
//
// A reservation ends only when the Node is seen with ranges, or gone: a patch that seemed to fail
// may have landed.
class Allocator {
 public:
  using Ranges = std::vector<api::Cidr>;
  using Names = std::set<Symbol>;

  Allocator(const Layout& layout, metrics::Registry& metrics);

  // Each takes what the cache shows. Where that frees a block, it returns the nodes that wait.
  Names Note(const api::Node& node);
  Names Forget(const api::Node& node);
  // Whether a Node's own ranges have been noted.
  bool HasRangesOf(const api::ObjectMeta& node);

  // The same ranges each time, one of each pool. None if the Node needs none, by what was noted
  // last. Nothing if a pool is full: then no other loses a block, and the Node waits.
  std::optional<Ranges> Reserve(const api::ObjectMeta& node);

 private:
  struct Pool {
    Ledger ledger;
    metrics::Counter& allocations;
    metrics::Counter& releases;
    metrics::Gauge& usage;
    metrics::Histogram& skipped;
  };
  struct Holding {
    Ranges ranges;
    bool stored = false;  // They are in the Node's spec, and no mere reservation.
  };

  void HoldLocked(const Ranges& ranges) REQUIRES_LOCK(mutex_);
  Names ReleaseLocked(const Ranges& ranges) REQUIRES_LOCK(mutex_);

  Mutex mutex_;
  std::vector<Pool> pools_ GUARDED_BY(mutex_);
  std::unordered_map<Symbol, Holding> holdings_ GUARDED_BY(mutex_);
  Names waiting_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::ipam
