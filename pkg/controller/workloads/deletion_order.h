#pragma once

#include <unordered_map>

#include "pkg/controller/workloads/pod_states.h"

namespace skiff::controller::workloads {

// By node name, how many of an application's active pods are there.
using Crowding = std::unordered_map<Symbol, size_t>;

// Puts first the pods that cost least to lose: unbound, not yet running, not ready, with a lower
// deletion cost, on a more crowded node, ready for a shorter time, with more restarts, younger.
// Ages count only by their order of magnitude, which spreads a scale-down over pods of similar age.
void SortForScaleDown(Pods& pods, const Crowding& crowding, Time now);

// The same without the cost and the crowding, and with exact ages.
void SortInPlainOrder(Pods& pods);

}  // namespace skiff::controller::workloads
