#include "pkg/controller/nodes/tainteviction/controller.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/nodes/grace_period.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::tainteviction {
namespace {

using workqueue::Outcome;
using workqueue::Retry;

constexpr metrics::Family kDeletions{.name = "taint_eviction_controller_pod_deletions_total",
                                     .help = "Pods deleted for a NoExecute taint."};
constexpr metrics::Family kDeletionSeconds{
    .name = "taint_eviction_controller_pod_deletion_duration_seconds",
    .help = "Time from a pod's deadline to its deletion."};

constexpr int kPodWorkers = 8;
constexpr Duration kLongestRetry = 10s;
// How long one read of a node serves its pods.
constexpr Duration kReadLifetime = 5s;
// Retries are spread out in time, and share a read only with those that come due with them.
constexpr Duration kReadLifetimeForRetry = 100ms;
// An eviction this late was held up by something, such as a pause or an outage.
constexpr Duration kLate = 1s;

std::string ReasonFor(const api::Pod& pod) {
  return StrCat("evicted, as it may not stay under the NoExecute taints of node ", pod.node_name);
}

}  // namespace

TaintEviction::TaintEviction(Context& context)
    : schedule_(context),
      client_(context.client),
      events_(context.events),
      clock_(context.clock),
      deletions_(context.metrics.GetCounter(kDeletions)),
      deletion_seconds_(context.metrics.GetHistogram(
          kDeletionSeconds, {0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 30, 60, 120, 180, 240})) {}

void TaintEviction::Run(const std::stop_token& stop) {
  schedule_.Start();
  // The node's worker sends nothing, so a slow server never delays a cancellation.
  node_worker_.emplace(schedule_.node_queue(), 1,
                       std::bind_front(&TaintEviction::ReconcileNode, this), stop);
  pod_workers_.emplace(schedule_.pod_queue(), kPodWorkers,
                       std::bind_front(&TaintEviction::ReconcilePod, this), stop);
}

Outcome TaintEviction::ReconcileNode(const workqueue::Key& key, const std::stop_token& /*stop*/) {
  schedule_.EvaluateNode(key.name);
  return workqueue::Settled{};
}

Outcome TaintEviction::ReconcilePod(const workqueue::Key& key, const std::stop_token& stop) {
  const std::optional<Eviction> eviction = schedule_.EvaluatePod(key);
  if (!eviction) return workqueue::Settled{};
  if (clock_.Now() < eviction->deadline.at) {
    return workqueue::Revisit{.delay = schedule_.WaitFor(eviction->deadline)};
  }
  Outcome outcome = Attempt(*eviction, stop);
  schedule_.Update(*eviction->pod, [&](Eviction& stored) { stored.last_attempt = clock_.Now(); });
  // The earlier timer wins. The queue's own cap would not bound the limit that all retries share.
  if (std::holds_alternative<Retry>(outcome)) schedule_.pod_queue().AddAfter(key, kLongestRetry);
  return outcome;
}

Outcome TaintEviction::Attempt(const Eviction& eviction, const std::stop_token& stop) {
  if (auto objection = FindObjection(eviction, stop)) return *objection;

  const api::ObjectKey key = eviction.pod->meta.key();
  const Result<api::Ptr<api::Pod>> live = client_.Get<api::Pod>(key, stop);
  if (live.status().ProvesAbsent(key.name)) return Finish(eviction);
  if (!live) return Retry{.cause = live.error()};
  const api::Pod& pod = **live;
  if (pod.meta.uid != eviction.pod->meta.uid) return Finish(eviction);
  if (IsEvicted(pod) && !eviction.announced) return Finish(eviction);
  // The deadline is planned again once the cache shows the new tolerations.
  if (pod.tolerations != eviction.pod->tolerations) return Retry{};

  if (!eviction.announced) {
    RecordEvent(events_, pod, "Marking for deletion");
    schedule_.Update(pod, [](Eviction& stored) { stored.announced = true; });
  }
  if (const auto condition = PlanDisruptionTarget(pod, kCause, clock_.WallNow())) {
    const client::Patch patch = PodStatusPatch(
        pod, Json::Object({{"conditions", Json::Array({*condition})}}), ReasonFor(pod));
    const Status status = client_.SendPatch<api::Pod>(key, patch, stop).status();
    if (status.ProvesAbsent(key.name)) return Finish(eviction);
    if (!status.ok()) return Retry{.cause = status};
  }

  // Those requests may have taken long, and the next one cannot be undone.
  const std::optional<Eviction> latest = schedule_.EvaluatePod(key);
  if (!latest || latest->pod->meta.uid != pod.meta.uid || latest->deadline != eviction.deadline) {
    return workqueue::Revisit{};
  }
  if (auto objection = FindObjection(*latest, stop)) return *objection;
  return Delete(eviction, stop);
}

// What to do in place of evicting, where the live node does not bear the eviction out.
std::optional<Outcome> TaintEviction::FindObjection(const Eviction& eviction,
                                                    const std::stop_token& stop) {
  const api::Pod& pod = *eviction.pod;
  const Result<api::Ptr<api::Node>> live = ReadNode(eviction, stop);
  if (live.status().ProvesAbsent(pod.node_name)) return std::nullopt;
  if (!live) return Retry{.cause = live.error().In(StrCat("reading node ", pod.node_name))};
  const api::Node& node = **live;
  // The cache is behind. Only the changes that it has yet to show can tell what is right.
  if (!Confirms(pod, eviction.node->taints, NoExecuteTaints(node))) return Retry{};

  // What held us up has also kept this node from shedding its taint. It gets time as at a start.
  const Instant now = clock_.Now();
  if (node.ready == api::ConditionStatus::kTrue && HasHealthTaint(node) &&
      eviction.deadline.counted_down && !eviction.postponed && now - eviction.deadline.at > kLate) {
    const Duration delay =
        std::min(schedule_.grace(), ToleranceOf(pod, eviction.node->taints).limit.value_or(0s));
    schedule_.Update(pod, [&](Eviction& stored) {
      if (stored.deadline != eviction.deadline) return;
      stored.postponed = true;
      stored.deadline.at = now + delay;
    });
    return workqueue::Revisit{};
  }
  return std::nullopt;
}

Result<api::Ptr<api::Node>> TaintEviction::ReadNode(const Eviction& eviction,
                                                    const std::stop_token& stop) {
  TaintedNode& node = *eviction.node;
  const std::scoped_lock lock(node.read_mutex);
  const Instant now = clock_.Now();
  const bool first_attempt = eviction.last_attempt == Instant::min();
  if (node.read_began < eviction.deadline.at || node.read_began <= eviction.last_attempt ||
      now - node.read_began > (first_attempt ? kReadLifetime : kReadLifetimeForRetry)) {
    node.read_began = now;
    node.read = client_.Get<api::Node>({.name = eviction.pod->node_name}, stop);
  }
  return node.read;
}

Outcome TaintEviction::Delete(const Eviction& eviction, const std::stop_token& stop) {
  const api::Pod& pod = *eviction.pod;
  const Status status = client_.Delete(api::Pod::kResource, pod.meta.key(),
                                       {.uid = pod.meta.uid, .reason = ReasonFor(pod)}, stop);
  if (!status.ok() && !WasGone(status, pod.meta.name)) return Retry{.cause = status};
  if (status.ok() && !client_.dry_run()) {
    deletions_.Increment();
    deletion_seconds_.Observe(ToSeconds(clock_.Now() - eviction.deadline.at));
  }
  return Finish(eviction);
}

Outcome TaintEviction::Finish(const Eviction& eviction) {
  schedule_.Update(*eviction.pod, [](Eviction& stored) { stored.done = true; });
  return workqueue::Settled{};
}

Definition Define() {
  return {.name = "taint-eviction-controller",
          .client_name = "node-controller",
          .event_source = "taint-eviction-controller",
          .settings = {nodes::kMonitorGracePeriod},
          .create = Create<TaintEviction>,
          .rights = {ToWatch("", {"nodes", "pods"}),
                     {"", {"nodes", "pods"}, {"get"}},
                     {"", {"pods/status"}, {"patch"}},
                     {"", {"pods"}, {"delete"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::tainteviction
