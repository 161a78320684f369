#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "pkg/api/node.h"
#include "pkg/api/service.h"
#include "pkg/controller/services/endpointslice/draft.h"

namespace skiff::controller::endpointslice {

enum class HintMode : std::uint8_t { kNone, kAuto, kPreferClose, kPreferSameZone, kPreferSameNode };

bool WantsAutoHints(const api::Service& service);
// `prefer_same` is the feature gate PreferSameTrafficDistribution.
HintMode HintModeOf(const api::Service& service, bool prefer_same);
// The trafficDistribution behind a mode, or empty text.
std::string_view DistributionOf(HintMode mode);

Symbol ZoneOf(const api::Node& node);

// Each zone's fraction of the cluster's CPU. Empty where too little is known.
using Shares = std::map<Symbol, double>;

// The CPU of the ready worker nodes, by zone.
class ZoneCapacity {
 public:
  // Either may be null.
  void Replace(const api::Node* before, const api::Node* after);
  Shares shares() const;

 private:
  void Count(const api::Node& node, int sign);

  std::map<Symbol, std::int64_t> millicores_;
  int incomplete_nodes_ = 0;  // Without a zone or CPU.
};

// Gives the slices of one family their hints, and edits a clean one only where its own are wrong.
// Returns the reason where Auto can give none.
std::optional<std::string> ApplyHints(HintMode mode, const Shares& shares, std::span<Draft> drafts);

}  // namespace skiff::controller::endpointslice
