#include "pkg/controller/cleanup/namespaces/controller.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/namespaces/sweep.h"
#include "pkg/controller/conflicts.h"

namespace skiff::controller::namespaces {
namespace {

// A retry takes a few requests, and a whole pass one for each resource.
constexpr Duration kLongestRetryDelay = 4s;
constexpr Duration kBetweenWholePasses = 1min;
constexpr Duration kShortestPause = 1s;
constexpr Duration kDiscoveryRetryDelay = 10s;

constexpr metrics::Family kTerminating{
    "skiff_namespace_terminating_seconds",
    "How long a namespace has been terminating, with what holds it."};

api::Namespace WithPhaseTerminating(api::Namespace space) {
  space.phase = "Terminating";
  return space;
}

workqueue::Outcome SettledIfOkOrGone(const Status& status, const Symbol& name) {
  return workqueue::SettledIfOk(status.ProvesAbsent(name) ? Status() : status);
}

}  // namespace

Definition Define() {
  return {.name = "namespace-controller",
          .alias = "namespace",
          .client_name = "namespace-controller",
          .event_source = "namespace-controller",
          // A pass lists every resource.
          .qps_factor = 20,
          .burst_factor = 100,
          .settings = {kWorkers, kSyncPeriod, kDeletionDelay},
          .create = Create<NamespaceController>,
          .rights = {ToWatch("", {"namespaces"}),
                     {"", {"namespaces"}, {"get"}},
                     {"*", {"*"}, {"list", "delete", "deletecollection"}},
                     {"", {"namespaces/status", "namespaces/finalize"}, {"update"}}}};
}

NamespaceController::NamespaceController(Context& context)
    : client_(context.client),
      discovery_(context.discovery),
      clock_(context.clock),
      sync_period_(context.settings.Get(kSyncPeriod)),
      deletion_delay_(context.settings.Get(kDeletionDelay)),
      namespaces_(context.Require<api::Namespace>()),
      loop_(context, {.name = "namespace", .max_delay = kLongestRetryDelay},
            context.settings.Get(kWorkers), std::bind_front(&NamespaceController::Reconcile, this)),
      report_(context.metrics.OnScrape(
          std::bind_front(&NamespaceController::ReportTerminating, this))) {
  namespaces_.AddHandler([this](const api::Namespace* before, const api::Namespace* after) {
    OnChange(before, after);
  });
}

void NamespaceController::ReportTerminating(metrics::Scrape& scrape) {
  if (!queue().IsOpen()) return;
  const Findings none;
  for (const api::Ptr<api::Namespace>& space : namespaces_.List()) {
    if (!space->meta.terminating()) continue;
    const MutexLock lock(mutex_);
    const auto last = last_passes_.find(space->meta.name);
    const bool known = last != last_passes_.end() && last->second.uid == space->meta.uid;
    const Hold hold = WhatHolds(*space, known ? last->second.findings : none);
    const std::chrono::duration<double> waited = clock_.WallNow() - *space->meta.deletion_time;
    scrape.AddGauge(kTerminating,
                    {{"name", space->meta.name.str()},
                     {"cause", std::string(hold.cause)},
                     {"holder", hold.holder}},
                    std::max(waited.count(), 0.0));
  }
}

void NamespaceController::OnChange(const api::Namespace* before, const api::Namespace* after) {
  if (after == nullptr) {
    // A deletion that waits for its retry must not reach a namesake.
    const MutexLock lock(mutex_);
    if (const auto sweep = sweeps_.find(before->meta.uid); sweep != sweeps_.end()) {
      sweep->second.request_stop();
    }
  } else if (after->meta.terminating()) {
    // An error whose words keep changing would otherwise have each report cause the next.
    const bool reported = before != nullptr && before->conditions != after->conditions;
    queue().AddAfter(after->meta.key(), std::max(deletion_delay_, reported ? kShortestPause : 0s));
  }
}

void NamespaceController::QueueTerminating() {
  for (const api::Ptr<api::Namespace>& space : namespaces_.List()) OnChange(nullptr, space.get());
}

Status NamespaceController::LookAtApis(const std::stop_token& stop) {
  return read_only_apis_.Excuse(client::Discover(discovery_, stop)).status();
}

// On a standby too, whose knowledge of read-only APIs must be recent when it takes over.
void NamespaceController::Observe(const std::stop_token& stop) {
  for (Duration pause = 0s; clock_.Sleep(pause, stop);) {
    const bool seen = LookAtApis(stop).ok();
    if (seen && sync_period_ <= 0s) return;
    pause = seen ? std::max(sync_period_, kShortestPause) : kDiscoveryRetryDelay;
  }
}

void NamespaceController::Run(const std::stop_token& stop) {
  loop_.Start(stop);
  QueueTerminating();
  if (sync_period_ > 0s) queue().AddAfter({}, std::max(sync_period_, kShortestPause));
}

// The work of the key without a name.
workqueue::Outcome NamespaceController::Resync() {
  QueueTerminating();
  return workqueue::Revisit{std::max(sync_period_, kShortestPause)};
}

workqueue::Outcome NamespaceController::Reconcile(const workqueue::Key& key,
                                                  const std::stop_token& stop) {
  if (key.name.empty()) return Resync();
  workqueue::Outcome outcome = Empty(key, stop);
  if (std::holds_alternative<workqueue::Settled>(outcome)) {
    const MutexLock lock(mutex_);
    last_passes_.erase(key.name);
  }
  return outcome;
}

Obstacles NamespaceController::KnownObstacles(const api::Namespace& space) {
  const MutexLock lock(mutex_);
  const auto last = last_passes_.find(space.meta.name);
  const bool recent = last != last_passes_.end() && last->second.uid == space.meta.uid &&
                      clock_.Now() - last->second.ended < kBetweenWholePasses;
  return recent ? ObstaclesOf(last->second.findings) : Obstacles();
}

workqueue::Outcome NamespaceController::Empty(const workqueue::Key& key,
                                              const std::stop_token& stop) {
  const Result<api::Ptr<api::Namespace>> live = client_.Get<api::Namespace>(key, stop);
  if (live.status().ProvesAbsent(key.name)) return workqueue::Settled{};
  if (!live) return workqueue::Retry{.cause = live.error()};
  api::Ptr<api::Namespace> space = *live;
  if (!space->meta.terminating()) return workqueue::Settled{};

  const Edit mark{
      .subresource = "status", .reason = "it is deleted", .apply = WithPhaseTerminating};
  if (const Status status = Write(space, mark, stop); !status.ok()) {
    return SettledIfOkOrGone(status, key.name);
  }
  if (space->spec_finalizers.empty()) return workqueue::Settled{};

  if (const Obstacles known = KnownObstacles(*space); !known.empty()) {
    const std::optional<Findings> again = SweepWhileItExists(*space, &known, stop);
    if (!again) return workqueue::Settled{};
    if (ObstaclesOf(*again) == known) return *ReasonToWait(*again);
  }
  const std::optional<Findings> findings = SweepWhileItExists(*space, nullptr, stop);
  if (!findings) return workqueue::Settled{};

  const Edit report{.subresource = "status",
                    .reason = "the progress of its deletion has changed",
                    .apply = [&](api::Namespace stored) {
                      return WithConditions(std::move(stored), *findings, clock_.WallNow());
                    }};
  const Status reported = Write(space, report, stop);
  if (!reported.ProvesAbsent(key.name)) {
    failures_.Failed(StrCat("namespace ", key.name, ": conditions not updated"), reported);
  }
  {
    // A report that was lost takes another whole pass.
    const Instant ended = clock_.Now() - (reported.ok() ? 0s : kBetweenWholePasses);
    const MutexLock lock(mutex_);
    last_passes_[key.name] = {.uid = space->meta.uid, .findings = *findings, .ended = ended};
  }

  if (std::optional<workqueue::Outcome> wait = ReasonToWait(*findings)) return std::move(*wait);
  const Edit release{
      .subresource = "finalize", .reason = "it is empty", .apply = WithoutOurFinalizer};
  return SettledIfOkOrGone(Write(space, release, stop), key.name);
}

std::optional<Findings> NamespaceController::SweepWhileItExists(const api::Namespace& space,
                                                                const Obstacles* only,
                                                                const std::stop_token& stop) {
  std::stop_source abort;
  const std::stop_callback on_stop(stop, [&] { abort.request_stop(); });
  {
    const MutexLock lock(mutex_);
    sweeps_.emplace(space.meta.uid, abort);
  }
  Targets targets =
      ChooseTargets(read_only_apis_.Excuse(client::Discover(client_, abort.get_token())));
  std::erase_if(targets.others, [&](const client::ServedResource& target) {
    return only != nullptr && !only->resources.contains(NameInReports(target.resource));
  });
  Findings findings = Sweep(client_, clock_, space, abort).Run(targets);
  const MutexLock lock(mutex_);
  sweeps_.erase(space.meta.uid);
  if (abort.stop_requested()) return std::nullopt;
  return findings;
}

Status NamespaceController::Write(api::Ptr<api::Namespace>& space, const Edit& edit,
                                  const std::stop_token& stop) {
  return RetryOnConflict([&](bool again) -> Status {
    if (again) {
      const Result<api::Ptr<api::Namespace>> live =
          client_.Get<api::Namespace>(space->meta.key(), stop);
      if (!live) return live.error();
      if ((*live)->meta.uid != space->meta.uid) return Failed("a namesake has taken its place");
      space = *live;
    }
    const api::Namespace wanted = edit.apply(*space);
    if (wanted == *space) return {};
    const Result<api::Ptr<api::Namespace>> stored =
        client_.Update(wanted, edit.reason, stop, edit.subresource);
    if (stored && *stored != nullptr) space = *stored;
    return stored.status();
  });
}

}  // namespace skiff::controller::namespaces
