#pragma once

// A figure rises to the cache's sum at once. It falls only on evidence, since admission charges an
// object before any watch can show it. All amounts here are decimal.

#include <optional>
#include <vector>

#include "pkg/controller/policy/resourcequota/charges.h"

namespace skiff::controller::resourcequota {

using Quota = api::ResourceQuota;

// How long an object that admission has charged may take to show.
inline constexpr Duration kArrivalTime = 5s;

// What the watches have shown of one name since a pass began.
struct News {
  Amount released;
  Amount arrived;
  // The least that the stored figure less `arrived` has been, just after any arrival.
  std::optional<Amount> least_unexplained;

  // An object's charge has changed, while the quota showed `stored`.
  void Note(Amount before, Amount after, Amount stored);
};

// By how much a figure has been above the cache's sum, without a break.
struct Excess {
  Amount lasting;
  Amount sum;   // The cache's, at the last pass.
  Instant due;  // For a live list.
  int fruitless_lists = 0;
};

struct Figure {
  Amount amount;
  std::optional<Excess> excess;
};

// From the caches alone. `earlier` is the excess of the last pass.
Figure PlanFigure(std::optional<Amount> stored, Amount sum, const News& news,
                  const std::optional<Excess>& earlier, Instant now);
// With the sum of a live list, or nothing where that failed. REQUIRES: `figure` has an excess.
Figure PlanAfterList(const Figure& figure, std::optional<Amount> listed, Instant now);

std::optional<Amount> StoredFigure(const Quota& quota, std::string_view name);
// Whether admission enforces other limits than the spec's.
bool HardDiffers(const Quota& quota);

// A name without a figure keeps the stored one. Where no value changes, it is the stored status.
api::QuotaStatus PlanStatus(const Quota& quota, const std::vector<api::NamedAmount>& figures);

}  // namespace skiff::controller::resourcequota
