#include "pkg/controller/nodes/nodelifecycle/monitor.h"

#include <glog/logging.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "pkg/base/parallel.h"
#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"
#include "pkg/controller/nodes/grace_period.h"
#include "pkg/controller/nodes/nodelifecycle/settings.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::nodelifecycle {
namespace {

using api::ConditionStatus;

constexpr metrics::Family kNodeSeconds{.name = "node_collector_update_node_health_duration_seconds",
                                       .help = "Time that a pass spent on one node."};
constexpr metrics::Family kPassSeconds{
    .name = "node_collector_update_all_nodes_health_duration_seconds",
    .help = "Time that a pass over all nodes took."};

constexpr size_t kNodesAtOnce = 8;
constexpr Duration kStatusRetryPause = 20ms;

Symbol LatestVersion(const std::vector<api::Ptr<api::Pod>>& pods) {
  Symbol latest;
  for (const auto& pod : pods) {
    if (api::IsLaterVersion(pod->meta.resource_version, latest))
      latest = pod->meta.resource_version;
  }
  return latest;
}

}  // namespace

Monitor::Monitor(Context& context, NodeWriter& nodes, PodMarker& marker, Tainter& tainter)
    : nodes_(nodes),
      marker_(marker),
      tainter_(tainter),
      leases_(context.Require<api::Lease>()),
      reader_(context.reader),
      events_(context.events),
      clock_(context.clock),
      node_seconds_(
          context.metrics.GetHistogram(kNodeSeconds, metrics::ExponentialBuckets(0.001, 4, 8))),
      pass_seconds_(
          context.metrics.GetHistogram(kPassSeconds, metrics::ExponentialBuckets(0.01, 4, 8))),
      period_(context.settings.Get(kMonitorPeriod)),
      grace_{.monitor = context.settings.Get(nodes::kMonitorGracePeriod),
             .startup = context.settings.Get(kStartupGracePeriod)},
      zones_({.rate = context.settings.Get(kEvictionRate),
              .secondary_rate = context.settings.Get(kSecondaryEvictionRate),
              .large_size = context.settings.Get(kLargeZoneSize),
              .unhealthy_share = context.settings.Get(kUnhealthyZoneShare)},
             context.metrics) {}

void Monitor::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    Pass(stop);
    const Instant next_pass = clock_.Now() + period_;
    do {
      ServeQueues();
    } while (clock_.Sleep(std::min(next_pass, zones_.NextTurn()) - clock_.Now(), stop) &&
             clock_.Now() < next_pass);
  }
}

void Monitor::Pass(const std::stop_token& stop) {
  const Instant began = clock_.Now();
  Visits visits = TakeRollCall();

  // Countdowns are running on these nodes, so they go before anything that may be slow.
  const auto healthy = [](const Visit& visit) {
    return visit.node->ready == ConditionStatus::kTrue && !visit.record->health.silent();
  };
  Retaint(visits, healthy);

  ConfirmSilence(visits, stop);
  LookForRecoveries(visits, stop);
  const auto silent_with_work = [&](const Visit& visit) {
    return visit.record->health.silent() && (visit.node->ready != ConditionStatus::kUnknown ||
                                             !marker_.UnmarkedOn(visit.node->meta.name).empty());
  };
  InParallel(visits, silent_with_work, [&](Visit& visit) { HandleSilence(visit, stop); }, stop);
  if (stop.stop_requested()) return;

  JudgeZones(visits);
  Retaint(visits, [](const Visit& visit) { return !visit.skipped && IsUnready(*visit.node); });

  for (const Visit& visit : visits) node_seconds_.Observe(ToSeconds(visit.spent));
  pass_seconds_.Observe(ToSeconds(clock_.Now() - began));
}

Monitor::Visits Monitor::TakeRollCall() {
  std::unordered_map<Symbol, Record> missing = std::exchange(records_, {});
  records_.reserve(missing.size());
  const auto announce_removal = [&](const Symbol& name, const Record& record) {
    Announce(name, record.uid, "RemovingNode",
             StrCat("event: Removing Node ", name, " from Controller"));
  };

  Visits visits;
  for (NodePtr& node : nodes_.List()) {
    const Instant began = clock_.Now();
    const Symbol name = node->meta.name;
    auto known = missing.extract(name);
    Record* record = nullptr;
    if (known && known.mapped().uid == node->meta.uid) {
      record = &records_.insert(std::move(known)).position->second;
    } else {
      if (known) announce_removal(name, known.mapped());
      Announce(name, node->meta.uid, "RegisteredNode",
               StrCat("event: Registered Node ", name, " in Controller"));
      Record fresh{.uid = node->meta.uid, .health = Health(*node, began, clock_.WallNow())};
      record = &records_.emplace(name, std::move(fresh)).first->second;
    }
    Visit& visit = visits.emplace_back(std::move(node), record);
    Listen(visit);
    visit.spent = clock_.Now() - began;
  }
  for (const auto& [name, record] : missing) announce_removal(name, record);
  return visits;
}

void Monitor::Listen(const Visit& visit) {
  const auto lease = leases_.Find({.ns = lease_namespace_, .name = visit.node->meta.name});
  const Instant now = clock_.Now();
  visit.record->health.Observe(*visit.node, now);
  if (lease) visit.record->health.Observe(*lease, now);
}

void Monitor::ConfirmSilence(const Visits& visits, const std::stop_token& stop) {
  // Only a read that began after the end of a grace period can confirm it.
  const Instant asked = clock_.Now();
  const auto overdue = [&](const Visit& visit) {
    return visit.record->health.IsOverdue(grace_, asked);
  };
  if (!outage_ && std::ranges::none_of(visits, overdue)) return;

  const auto leases = reader_.List<api::Lease>({.ns = lease_namespace_}, stop);
  if (!leases) {
    failures_.Failed("cannot read the nodes' Leases, so no node counts as silent", leases.error());
    outage_ = true;
    return;
  }
  const Instant answered = clock_.Now();
  // A server that hung has kept the kubelets waiting as well.
  if (std::exchange(outage_, false) || answered - asked > grace_.monitor / 2) {
    for (const Visit& visit : visits) visit.record->health.Excuse(answered);
  }
  for (const auto& lease : *leases) {
    const auto record = records_.find(lease->meta.name);
    if (record != records_.end()) record->second.health.Observe(*lease, answered);
  }
  for (const Visit& visit : visits) {
    if (overdue(visit)) visit.record->health.ConfirmSilence();
  }
}

// An Unknown node that renews its Lease is probably Ready. Behind a stalled watch of nodes it would
// keep its taint, and lose its pods.
void Monitor::LookForRecoveries(Visits& visits, const std::stop_token& stop) {
  const auto may_be_back = [](const Visit& visit) {
    return visit.record->health.TakeRenewal() && visit.node->ready == ConditionStatus::kUnknown &&
           HasHealthTaint(*visit.node);
  };
  const auto read = [&](Visit& visit) {
    const Symbol name = visit.node->meta.name;
    failures_.Failed(StrCat("node ", name, ": looking for its recovery"),
                     Adopt(visit, nodes_.Get({.name = name}, stop)));
  };
  InParallel(visits, may_be_back, read, stop);
}

void Monitor::HandleSilence(Visit& visit, const std::stop_token& stop) {
  const Symbol name = visit.node->meta.name;
  const std::vector<api::Ptr<api::Pod>> pods = marker_.UnmarkedOn(name);
  const Symbol pods_version = LatestVersion(pods);

  Status status;
  if (visit.node->ready != ConditionStatus::kUnknown) {
    status = WriteUnknown(visit, stop);
    visit.skipped = !status.ok();
  } else if (api::IsLaterVersion(pods_version, visit.record->pods_checked)) {
    // A pod that turns ready hints at a kubelet which is back, and a node cache which is behind.
    status = Adopt(visit, nodes_.Get({.name = name}, stop));
  }
  failures_.Failed(StrCat("node ", name, ": handling its silence"), status);
  if (!status.ok() || !visit.record->health.silent()) return;

  visit.record->pods_checked = pods_version;
  for (const auto& pod : pods) marker_.queue().Add(pod->meta.key());
}

Status Monitor::WriteUnknown(Visit& visit, const std::stop_token& stop) {
  const Symbol name = visit.node->meta.name;
  const Health& health = visit.record->health;
  bool was_ready = false;
  bool unwritten = false;
  const auto attempt = [&](bool again) -> Status {
    unwritten = false;
    if (again && !clock_.Sleep(kStatusRetryPause, stop)) return Cancelled();
    // Other nodes' writes may have kept this one waiting for long.
    Status read =
        Adopt(visit, again ? nodes_.Get({.name = name}, stop) : nodes_.Find({.name = name}));
    if (!read.ok() || !health.silent()) return read;
    const Plan patch = PlanUnknown(*visit.node, clock_.WallNow());
    if (!patch) return {};
    was_ready = visit.node->ready == ConditionStatus::kTrue;
    const Result<NodePtr> stored = nodes_.Send(name, *patch, stop);
    unwritten = !stored;
    return stored && *stored ? Adopt(visit, stored) : stored.status();
  };
  // After any failure of the write, the kubelet may have posted.
  const Status status =
      RetryOnConflict(attempt, {.outdated = [&](const Status& /*error*/) { return unwritten; }});
  if (was_ready && visit.node->ready == ConditionStatus::kUnknown) {
    LOG(WARNING) << "node " << name << " is silent, and now Unknown";
    Announce(name, visit.record->uid, "NodeNotReady", "status is now: NodeNotReady");
  }
  return status;
}

// Judges the node afresh from a later version.
Status Monitor::Adopt(Visit& visit, const Result<NodePtr>& node) {
  if (!node) return node.error();
  if (!*node || (*node)->meta.uid != visit.record->uid) return Failed("it was deleted");
  visit.node = *node;
  Listen(visit);
  return {};
}

void Monitor::JudgeZones(const Visits& visits) {
  std::vector<Zones::Member> members;
  members.reserve(visits.size());
  std::unordered_set<Symbol> unready;
  for (const Visit& visit : visits) {
    members.push_back({.node = visit.node.get(), .skipped = visit.skipped});
    if (IsUnready(*visit.node)) unready.insert(visit.node->meta.name);
  }
  marker_.SetUnreadyNodes(std::move(unready));

  const bool was_all_down = zones_.all_down();
  const Instant now = clock_.Now();
  zones_.Judge(members, now);
  if (zones_.all_down() == was_all_down) return;
  std::unordered_set<Symbol> shedding;
  for (const Visit& visit : visits) {
    if (was_all_down) {
      visit.record->health.Restart(now);
    } else {
      shedding.insert(visit.node->meta.name);  // Untainted ones too: a write may be on its way.
    }
  }
  tainter_.Shed(std::move(shedding));
}

// The changes of NoExecute taints that need no turn.
void Monitor::Retaint(const Visits& visits, const std::function<bool(const Visit&)>& chosen) {
  const Time now = clock_.WallNow();
  for (const Visit& visit : visits) {
    if (chosen(visit) && PlanNoExecuteOutOfTurn(*visit.node, now)) {
      tainter_.Adjust(visit.node->meta.name);
    }
  }
}

// Choosing first means that a pass with nothing to write makes no thread.
void Monitor::InParallel(Visits& visits, const std::function<bool(const Visit&)>& chosen,
                         const std::function<void(Visit&)>& action, const std::stop_token& stop) {
  std::vector<Visit*> work;
  for (Visit& visit : visits) {
    if (chosen(visit)) work.push_back(&visit);
  }
  ForEachInParallel(work.size(), kNodesAtOnce, [&](size_t index) {
    if (stop.stop_requested()) return;
    const Instant began = clock_.Now();
    action(*work[index]);
    work[index]->spent += clock_.Now() - began;
  });
}

void Monitor::ServeQueues() {
  for (const Zones::Turn& turn : zones_.TakeTurns(clock_.Now())) tainter_.Grant(turn);
}

void Monitor::Announce(const Symbol& name, const Symbol& uid, std::string_view reason,
                       std::string_view news) {
  events_.Record({.object = api::ReferenceTo(api::Node::kResource, {.name = name, .uid = uid}),
                  .type = client::kNormal,
                  .reason = reason,
                  .message = StrCat("Node ", name, ' ', news)});
}

}  // namespace skiff::controller::nodelifecycle
