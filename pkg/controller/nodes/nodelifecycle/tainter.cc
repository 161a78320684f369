#include "pkg/controller/nodes/nodelifecycle/tainter.h"

#include "pkg/controller/nodes/nodelifecycle/settings.h"

namespace skiff::controller::nodelifecycle {
namespace {

// Turns that piled up behind slow writes would exceed the zone's rate, and outlive its verdict.
constexpr Duration kTurnLasts = 5s;

}  // namespace

Tainter::Tainter(Context& context, NodeWriter& nodes)
    : nodes_(nodes),
      clock_(context.clock),
      queue_(context.MakeQueue({.name = "node_lifecycle_controller_taints",
                                .max_delay = context.settings.Get(kMonitorPeriod)})) {}

void Tainter::Grant(const Zones::Turn& turn) {
  const MutexLock lock(mutex_);
  granted_[turn.node] = {.turn = turn, .lapses = clock_.Now() + kTurnLasts};
  queue_.Add({.name = turn.node});
}

void Tainter::Shed(std::unordered_set<Symbol> nodes) {
  const MutexLock lock(mutex_);
  granted_.clear();
  shedding_ = std::move(nodes);
  for (const Symbol& node : shedding_) queue_.Add({.name = node});
}

workqueue::Outcome Tainter::Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const bool sheds = shedding_.contains(key.name);
  const auto granted = granted_.extract(key.name);
  lock.Unlock();

  bool takes_turn = false;
  const auto plan = [&](const api::Node& node, Time now) {
    if (sheds) return PlanWithoutNoExecute(node, now);
    takes_turn = granted && clock_.Now() < granted.mapped().lapses && AwaitsNoExecute(node) &&
                 ZoneOf(node) == granted.mapped().turn.zone;
    return takes_turn ? PlanNoExecute(node, now) : PlanNoExecuteOutOfTurn(node, now);
  };
  const Result<bool> changed = nodes_.Apply(key.name, plan, stop);
  // The retry has no turn. The next pass puts the node at the back of its zone's queue.
  if (!changed) return workqueue::Retry{.cause = changed.error().In("changing NoExecute taints")};
  if (*changed && takes_turn) granted.mapped().turn.evictions->Increment();

  lock.Lock();
  if (sheds) shedding_.erase(key.name);
  return workqueue::Settled{};
}

}  // namespace skiff::controller::nodelifecycle
