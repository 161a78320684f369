#include "pkg/controller/services/service_tracker.h"

#include <algorithm>
#include <unordered_set>

#include "pkg/base/strings.h"
#include "pkg/controller/pod_indexes.h"

namespace skiff::controller::services {
namespace {

constexpr size_t kLargeService = 500;  // Pods.
constexpr Duration kRestPerPod = 100us;
constexpr Duration kLongestRest = 1s;

}  // namespace

api::StringMap WithTriggerTime(const api::StringMap& annotations, std::optional<Time> time) {
  static const Symbol kKey = kTriggerTimeAnnotation;
  return time ? annotations.With(kKey, FormatTime(*time)) : annotations.Without(kKey);
}

std::optional<Time> TriggerTimes::Advance(const api::Service& service, const Pods& selected) {
  const auto address = [](const Transition& transition) { return transition.pod.view().data(); };
  std::optional<Time> earliest;
  if (created_ < service.creation_time) earliest = service.creation_time;

  std::vector<Transition> current;
  current.reserve(selected.size());
  for (const api::Ptr<api::Pod>& pod : selected) {
    if (!pod->ready_transition_time) continue;
    const Transition& now = current.emplace_back(pod->meta.name, *pod->ready_transition_time);
    const auto known = std::ranges::lower_bound(transitions_, address(now), {}, address);
    const bool is_news =
        known == transitions_.end() || known->pod != now.pod || known->time < now.time;
    if (created_ && is_news) earliest = std::min(now.time, earliest.value_or(now.time));
  }
  std::ranges::sort(current, {}, address);
  transitions_ = std::move(current);
  created_ = service.creation_time;
  return earliest;
}

bool ChangesEndpoint(const api::Pod& before, const api::Pod& after) {
  constexpr auto kTrue = api::ConditionStatus::kTrue;
  return (before.ready == kTrue) != (after.ready == kTrue) || before.ips != after.ips ||
         before.meta.deletion_time != after.meta.deletion_time ||
         before.finished() != after.finished() ||
         (before.node_name != after.node_name && !after.ips.empty());
}

ServiceTracker::ServiceTracker(Context& context, Duration batch_period)
    : clock_(context.clock),
      events_(context.events),
      batch_period_(batch_period),
      services_(context.Require<api::Service>()),
      pods_(context.Require<api::Pod>()),
      pods_by_label_(IndexPodsByLabel(pods_)) {}

void ServiceTracker::Feed(ControlLoop& loop) {
  queue_ = &loop.queue();
  services_.AddHandler(std::bind_front(&SelectorIndex::Replace, &selectors_));
  loop.For(services_);
  // Not declared: a change of labels queues only the Services that the pod joins or leaves.
  pods_.AddHandler([this](const api::Pod* before, const api::Pod* after) { OnPod(before, after); });
}

void ServiceTracker::OnPod(const api::Pod* before, const api::Pod* after) {
  if (!queue_->IsOpen()) return;
  if (before == nullptr || after == nullptr) {
    QueueSelecting(after != nullptr ? *after : *before);
    return;
  }
  const bool changed = ChangesEndpoint(*before, *after);
  if (before->labels == after->labels) {
    if (changed) QueueSelecting(*after);
    return;
  }
  const std::vector<api::ObjectKey> earlier = selectors_.Selecting(*before);
  std::unordered_set<api::ObjectKey> left(earlier.begin(), earlier.end());
  for (const api::ObjectKey& key : selectors_.Selecting(*after)) {
    const bool joined = left.erase(key) == 0;
    if (joined || changed) QueueBatched(key);
  }
  for (const api::ObjectKey& key : left) QueueBatched(key);
}

void ServiceTracker::QueueSelecting(const api::Pod& pod) {
  for (const api::ObjectKey& key : selectors_.Selecting(pod)) QueueBatched(key);
}

void ServiceTracker::QueueBatched(const api::ObjectKey& key) {
  if (batch_period_ > 0s) {
    queue_->AddAfter(key, batch_period_);
  } else {
    queue_->Add(key);
  }
}

ServiceTracker::SelectedPods ServiceTracker::Select(const api::Service& service) {
  SelectedPods selection{.pods =
                             WithRarestLabel(pods_by_label_, service.meta.ns, service.selector)};
  std::erase_if(selection.pods, [&](const auto& pod) { return !Selects(service, *pod); });
  State& state = StateOf(service.meta.key());
  selection.trigger_time = state.trigger_times.Advance(service, selection.pods);
  ReportUnusableIps(service, selection.pods, state);
  return selection;
}

void ServiceTracker::ReportUnusableIps(const api::Service& service, const Pods& selected,
                                       State& state) {
  std::vector<Symbol> left_out;
  std::string news;
  for (const api::Ptr<api::Pod>& pod : selected) {
    for (const Symbol& family : service.ip_families) {
      if (StandingOf(service, *pod, family, /*node_exists=*/true) != Standing::kUnusableIp)
        continue;
      left_out.push_back(pod->meta.uid);
      if (!std::ranges::binary_search(state.left_out, pod->meta.uid)) {
        news = StrCat("Skipped the address ", *IpOf(*pod, family), " of Pod ", pod->meta.name,
                      ": an endpoint may not be unspecified, loopback or link-local");
      }
    }
  }
  std::ranges::sort(left_out);
  state.left_out = std::move(left_out);
  if (news.empty()) return;
  if (state.left_out.size() > 1) news += StrCat(" (", state.left_out.size(), " skipped in all)");
  events_.Record({.object = api::ReferenceTo(api::Service::kResource, service.meta),
                  .type = client::kWarning,
                  .reason = "InvalidIPAddress",
                  .message = std::move(news)});
}

void ServiceTracker::RestAfterWrite(const api::ObjectKey& key, size_t pods) {
  if (pods < kLargeService) return;
  const Duration rest = std::min(kRestPerPod * static_cast<Duration::rep>(pods), kLongestRest);
  StateOf(key).rests_until = clock_.Now() + rest;
}

std::optional<Duration> ServiceTracker::RestLeft(const api::ObjectKey& key) {
  const Duration left = StateOf(key).rests_until - clock_.Now();
  return left > 0s ? std::optional(left) : std::nullopt;
}

void ServiceTracker::Forget(const api::ObjectKey& key) {
  const MutexLock lock(mutex_);
  states_.erase(key);
}

ServiceTracker::State& ServiceTracker::StateOf(const api::ObjectKey& key) {
  const MutexLock lock(mutex_);
  return states_[key];
}

}  // namespace skiff::controller::services
