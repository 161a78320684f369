#pragma once

// What the slice and mirroring controllers share: the form of a slice, and the way to write them.

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pkg/api/endpoint_slice.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/services/outputs.h"

namespace skiff::controller::services {

using Slices = std::vector<api::Ptr<api::EndpointSlice>>;
using SlicePorts = std::vector<api::SlicePort>;
using SliceOutputs = Outputs<api::EndpointSlice>;

// The Service of a slice that `manager` manages and that is not being deleted.
std::optional<api::ObjectKey> ServiceOf(const api::EndpointSlice& slice, std::string_view manager);

// The order of a slice's ports means nothing.
SlicePorts Sorted(SlicePorts ports);

// Hashes and compares what identifies an entry: addresses, hostname, and the target's name.
struct EntryIdentity {
  size_t operator()(const api::SliceEntry& entry) const noexcept;
  bool operator()(const api::SliceEntry& a, const api::SliceEntry& b) const;
};
using EntrySet = std::unordered_set<api::SliceEntry, EntryIdentity, EntryIdentity>;

// Of two entries with one identity. Hints do not count.
bool SameState(const api::SliceEntry& a, const api::SliceEntry& b);
// In an order that depends on nothing but the entries.
std::vector<api::SliceEntry> TakeSorted(EntrySet& entries);

// A slice of `owner`, which is of the core group, without labels, ports or entries.
api::EndpointSlice NewSlice(const api::ObjectMeta& owner, std::string_view owner_kind,
                            const Symbol& family);
// Makes a new slice the next version of `stored`, of which only the finalizers remain.
void TakePlaceOf(const api::EndpointSlice& stored, api::EndpointSlice& slice);

// The writes of one address family.
struct SliceWrites {
  struct Put {
    api::EndpointSlice slice;
    std::string reason;
  };
  struct Removal {
    api::Ptr<api::EndpointSlice> slice;
    std::string_view reason;
    bool reusable = true;
  };

  std::vector<Put> creates;
  std::vector<Put> updates;
  std::vector<Removal> deletes;

  // Turns each pair of a create and a delete into one update.
  void Reuse();
  size_t size() const { return creates.size() + updates.size() + deletes.size(); }
};

// How many entries a sync changes.
struct EntryChanges {
  size_t added = 0;
  size_t updated = 0;
  size_t removed = 0;
};

// What one Service has once its writes are done.
struct SliceTotals {
  size_t entries = 0;
  size_t slices = 0;
  size_t fewest_slices = 0;  // Under perfect packing.

  bool operator==(const SliceTotals&) const = default;
};

// Sends slice writes, and keeps the metrics that both controllers have. Thread-safe.
class SliceWriter {
 public:
  SliceWriter(metrics::Registry& metrics, std::string_view prefix);

  // Creates, then updates, then deletes, so that no address is missing in between. Stops at the
  // first error.
  Status Send(const SliceWrites& writes, SliceOutputs::Sync& sync);

  void Observe(const EntryChanges& changes);
  // All zero for a Service that is gone.
  void SetTotals(const api::ObjectKey& key, const SliceTotals& totals);

 private:
  metrics::Counter& creates_;
  metrics::Counter& updates_;
  metrics::Counter& deletes_;
  metrics::Histogram& added_;
  metrics::Histogram& removed_;
  metrics::Gauge& entries_;
  metrics::Gauge& slices_;
  metrics::Gauge& fewest_slices_;

  Mutex mutex_;
  std::unordered_map<api::ObjectKey, SliceTotals> totals_ GUARDED_BY(mutex_);
};

// For histograms of entries.
inline metrics::Buckets EntryBuckets() { return metrics::ExponentialBuckets(2, 2, 15); }

}  // namespace skiff::controller::services
