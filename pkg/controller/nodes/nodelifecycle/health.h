#pragma once

#include <optional>
#include <utility>

#include "pkg/api/lease.h"
#include "pkg/api/node.h"

namespace skiff::controller::nodelifecycle {

struct GracePeriods {
  Duration monitor{};  // For a node that has a Ready condition.
  Duration startup{};  // For one that has none.
};

// When one node was last heard, on our own clock. The times that a node writes are only compared
// with its earlier ones, so its clock may be wrong.
//
// Take each `now` after reading the object. Were the process paused between the two, an earlier
// one would make a fresh heartbeat look old.
class Health {
 public:
  Health(const api::Node& node, Instant now, Time wall_now);

  void Observe(const api::Node& node, Instant now);
  void Observe(const api::Lease& lease, Instant now);
  // Whether its Lease has moved on since the last call.
  bool TakeRenewal() { return std::exchange(renewed_, false); }

  // Its grace period is over, and a live read has yet to confirm that.
  bool IsOverdue(const GracePeriods& grace, Instant now) const;
  void ConfirmSilence() { silent_ = true; }
  // Stands until the node is heard.
  bool silent() const { return silent_; }

  // A new grace period, as after a heartbeat.
  void Restart(Instant now);
  // A new grace period after an outage of the API server: one between two heartbeats, so that a
  // flaky server cannot hide a dead node for ever.
  void Excuse(Instant now);

 private:
  Instant last_heard_;
  std::optional<Time> heartbeat_time_;
  // Of the newest version of its Lease that was seen, cached or live.
  std::optional<Time> renew_time_;
  Symbol lease_version_;
  bool has_ready_;
  bool has_lease_ = false;
  bool renewed_ = false;
  bool excused_ = false;
  bool silent_ = false;
};

}  // namespace skiff::controller::nodelifecycle
