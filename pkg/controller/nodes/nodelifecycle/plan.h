#pragma once

#include <optional>

#include "pkg/api/node.h"
#include "pkg/api/pod.h"
#include "pkg/client/client.h"

// Every write of the controller. Each plan is nothing where the object is already right. All but
// that of labels carry the object's resourceVersion, so a stale object gets a conflict.
namespace skiff::controller::nodelifecycle {

using Plan = std::optional<client::Patch>;

// The conditions of a silent node.
Plan PlanUnknown(const api::Node& node, Time now);

Plan PlanNoSchedule(const api::Node& node, Time now);
Plan PlanBetaLabels(const api::Node& node);

// Whether it needs a first NoExecute taint, for which it must wait its turn.
bool AwaitsNoExecute(const api::Node& node);
// The taint that fits the Ready condition, and not the other.
Plan PlanNoExecute(const api::Node& node, Time now);
// The same, but only what needs no turn: a removal or an exchange.
Plan PlanNoExecuteOutOfTurn(const api::Node& node, Time now);
Plan PlanWithoutNoExecute(const api::Node& node, Time now);

// Ready is False or Unknown.
bool IsUnready(const api::Node& node);
bool NeedsMarking(const api::Pod& pod);
Plan PlanMarking(const api::Pod& pod, const api::Node& node, Time now);

}  // namespace skiff::controller::nodelifecycle
