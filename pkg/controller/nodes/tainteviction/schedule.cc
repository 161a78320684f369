#include "pkg/controller/nodes/tainteviction/schedule.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/nodes/grace_period.h"
#include "pkg/controller/pod_indexes.h"

namespace skiff::controller::tainteviction {
namespace {

// A queue's timer cannot be cancelled. This bounds how long one outlives its pod.
constexpr Duration kLongestTimer = 10min;

// A relist can skip over the time in which a taint was gone. Only a later timeAdded tells of that.
Taints WithoutReadded(Taints before, const Taints& after) {
  std::erase_if(before, [&](const api::Taint& old) {
    const auto same = std::ranges::find(after, old.key, &api::Taint::key);
    return same != after.end() && old.time_added && same->time_added > old.time_added;
  });
  return before;
}

}  // namespace

void RecordEvent(client::EventRecorder& events, const api::Pod& pod, std::string_view action) {
  events.Record({.object = api::ReferenceTo(api::Pod::kResource, pod.meta),
                 .type = client::kNormal,
                 .reason = "TaintManagerEviction",
                 .message = StrCat(action, " Pod ", pod.meta.key().ToString())});
}

Schedule::Schedule(Context& context)
    : nodes_(context.Require<api::Node>()),
      pods_(context.Require<api::Pod>()),
      pods_by_node_(IndexPodsByNode(pods_)),
      events_(context.events),
      clock_(context.clock),
      grace_(context.settings.Get(nodes::kMonitorGracePeriod)),
      node_queue_(context.MakeQueue({.name = "noexec_taint_node"})),
      pod_queue_(context.MakeQueue({.name = "noexec_taint_pod"})) {
  nodes_.AddHandler(std::bind_front(&Schedule::OnNode, this));
  pods_.AddHandler(std::bind_front(&Schedule::OnPod, this));
}

void Schedule::OnNode(const api::Node* before, const api::Node* after) {
  const Taints taints = after != nullptr ? NoExecuteTaints(*after) : Taints();
  const Taints earlier = before != nullptr ? NoExecuteTaints(*before) : Taints();
  if (before != nullptr && after != nullptr && taints == earlier) return;
  const Symbol& name = (after != nullptr ? after : before)->meta.name;
  const MutexLock lock(mutex_);
  if (!started_) return;
  if (Taints between = WithoutReadded(earlier, taints); between != earlier) {
    changes_[name].push_back(std::make_shared<TaintedNode>(std::move(between)));
  }
  changes_[name].push_back(after != nullptr ? std::make_shared<TaintedNode>(taints) : nullptr);
  node_queue_.Add({.name = name});
}

void Schedule::OnPod(const api::Pod* before, const api::Pod* after) {
  if (before != nullptr && after != nullptr && before->node_name == after->node_name &&
      before->tolerations == after->tolerations) {
    return;
  }
  const api::ObjectKey key = (after != nullptr ? after : before)->meta.key();
  const MutexLock lock(mutex_);
  if (evictions_.contains(key) || (after != nullptr && tainted_.contains(after->node_name))) {
    pod_queue_.Add(key);
  }
}

void Schedule::Start() {
  node_queue_.Open();
  pod_queue_.Open();
  const MutexLock lock(mutex_);
  started_ = true;
  // In this order, a pause between the two can only make a deadline later.
  const Time wall_now = clock_.WallNow();
  const Instant now = clock_.Now();
  for (const auto& cached : nodes_.List()) {
    Taints taints = NoExecuteTaints(*cached);
    if (taints.empty()) continue;
    const auto node = std::make_shared<TaintedNode>(std::move(taints));
    tainted_.emplace(cached->meta.name, node);
    for (const auto& pod : pods_by_node_.Lookup({.first = cached->meta.name})) {
      const auto deadline = PlanDeadlineAtStart(*pod, node->taints, grace_, now, wall_now);
      if (!deadline) continue;
      evictions_[pod->meta.key()] = {.pod = pod, .node = node, .deadline = *deadline};
      pod_queue_.AddAfter(pod->meta.key(), WaitFor(*deadline));
    }
  }
}

void Schedule::EvaluateNode(const Symbol& name) {
  const MutexLock lock(mutex_);
  const auto changes = changes_.extract(name);
  if (!changes) return;
  const std::vector<api::Ptr<api::Pod>> pods = pods_by_node_.Lookup({.first = name});
  const Instant now = clock_.Now();
  for (const std::shared_ptr<TaintedNode>& node : changes.mapped()) {
    tainted_.erase(name);
    if (!node) continue;  // A deletion cancels nothing.
    if (!node->taints.empty()) tainted_.emplace(name, node);
    for (const auto& pod : pods) {
      if (!EvaluateLocked(pod, node, now)) continue;
      const api::ObjectKey key = pod->meta.key();
      pod_queue_.AddAfter(key, WaitFor(evictions_.at(key).deadline));
    }
  }
}

std::optional<Eviction> Schedule::EvaluatePod(const api::ObjectKey& key) {
  const MutexLock lock(mutex_);
  const api::Ptr<api::Pod> pod = pods_.Find(key);
  const auto known = FindLocked(key, pod.get());
  if (!pod) return std::nullopt;

  std::shared_ptr<TaintedNode> node = known != evictions_.end() ? known->second.node : nullptr;
  if (const auto found = tainted_.find(pod->node_name); found != tainted_.end()) {
    node = found->second;
  }
  if (node) EvaluateLocked(pod, node, clock_.Now());
  const auto eviction = evictions_.find(key);
  if (eviction == evictions_.end() || eviction->second.done) return std::nullopt;
  return eviction->second;
}

// Finds the eviction of `pod`, and cancels that of a pod which had its key before.
Schedule::Evictions::iterator Schedule::FindLocked(const api::ObjectKey& key, const api::Pod* pod) {
  const auto found = evictions_.find(key);
  if (found == evictions_.end()) return found;
  if (pod != nullptr && pod->meta.uid == found->second.pod->meta.uid) return found;
  NoteCancelled(found->second);
  evictions_.erase(found);
  return evictions_.end();
}

// True where the pod has a new deadline.
bool Schedule::EvaluateLocked(const api::Ptr<api::Pod>& pod,
                              const std::shared_ptr<TaintedNode>& node, Instant now) {
  const api::ObjectKey key = pod->meta.key();
  const auto known = FindLocked(key, pod.get());
  std::optional<Deadline> current;
  if (known != evictions_.end()) current = known->second.deadline;
  const std::optional<Deadline> next = PlanDeadline(*pod, node->taints, current, now);

  if (current && next && (next == current || known->second.done)) {
    known->second.pod = pod;
    known->second.node = node;
    return false;
  }
  if (current) {
    if (!IsEvicted(*pod)) NoteCancelled(known->second);
    evictions_.erase(known);
  }
  if (next) evictions_[key] = {.pod = pod, .node = node, .deadline = *next};
  return next.has_value();
}

void Schedule::NoteCancelled(const Eviction& eviction) {
  if (eviction.deadline.counted_down && !eviction.done) {
    RecordEvent(events_, *eviction.pod, "Cancelling deletion of");
  }
}

void Schedule::Update(const api::Pod& pod, const std::function<void(Eviction&)>& change) {
  const MutexLock lock(mutex_);
  const auto found = evictions_.find(pod.meta.key());
  if (found != evictions_.end() && found->second.pod->meta.uid == pod.meta.uid) {
    change(found->second);
  }
}

Duration Schedule::WaitFor(const Deadline& deadline) const {
  return std::clamp<Duration>(deadline.at - clock_.Now(), 0s, kLongestTimer);
}

}  // namespace skiff::controller::tainteviction
