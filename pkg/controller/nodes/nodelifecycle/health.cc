#include "pkg/controller/nodes/nodelifecycle/health.h"

#include "pkg/controller/nodes/wall_time.h"

namespace skiff::controller::nodelifecycle {

using api::ConditionStatus;

Health::Health(const api::Node& node, Instant now, Time wall_now)
    : last_heard_(now),
      heartbeat_time_(node.ready_heartbeat_time),
      has_ready_(node.ready != ConditionStatus::kAbsent) {
  if (!has_ready_) last_heard_ -= nodes::Between(node.creation_time, wall_now);
}

void Health::Observe(const api::Node& node, Instant now) {
  const bool has_ready = node.ready != ConditionStatus::kAbsent;
  if (has_ready == has_ready_ && node.ready_heartbeat_time == heartbeat_time_) return;
  // Known by its content, because the reply to our write can be lost.
  const bool own_write = silent_ && !has_ready_ && node.ready == ConditionStatus::kUnknown &&
                         node.ready_heartbeat_time == node.creation_time;
  has_ready_ = has_ready;
  heartbeat_time_ = node.ready_heartbeat_time;
  if (!own_write) Restart(now);
}

void Health::Observe(const api::Lease& lease, Instant now) {
  if (api::IsLaterVersion(lease_version_, lease.meta.resource_version)) return;
  lease_version_ = lease.meta.resource_version;
  // A step back is no heartbeat, but the renewals after it are: the node's clock was set.
  const std::optional<Time> earlier = std::exchange(renew_time_, lease.spec.renew_time);
  if (has_lease_ && renew_time_ <= earlier) return;
  renewed_ = has_lease_;
  has_lease_ = true;
  Restart(now);
}

bool Health::IsOverdue(const GracePeriods& grace, Instant now) const {
  return !silent_ && now - last_heard_ > (has_ready_ ? grace.monitor : grace.startup);
}

void Health::Restart(Instant now) {
  last_heard_ = now;
  excused_ = false;
  silent_ = false;
}

void Health::Excuse(Instant now) {
  if (excused_ || silent_) return;
  last_heard_ = now;
  excused_ = true;
}

}  // namespace skiff::controller::nodelifecycle
