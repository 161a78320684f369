#include "pkg/preflight/rehearsal.h"

#include <algorithm>
#include <atomic>

#include "pkg/base/strings.h"
#include "pkg/manager/controller_set.h"
#include "pkg/preflight/held_back.h"
#include "pkg/preflight/read_only.h"

namespace skiff::preflight {
namespace {

constexpr Duration kLookPeriod = 200ms;
// For controllers to queue their work, some of it after a delay of a second or two.
constexpr Duration kShortestRun = 3s;
// On a busy cluster, the queues are never all empty at once.
constexpr Duration kPatienceForRest = 10s;
constexpr Duration kLongestRun = 10min;

using Progress = manager::ControllerSet::Progress;

// Empty for a cache that is sound, or still fills.
std::string FaultOf(const cache::Informer& informer) {
  const cache::ReflectorHealth health = informer.health();
  return health.unserved ? "" : health.last_error;
}

bool LacksACache(const Progress& controller) {
  return std::ranges::any_of(controller.caches, [](const auto& cache) {
    return !cache->HasSynced() && !FaultOf(*cache).empty();
  });
}

bool HasBegunOrCannot(const Progress& controller) {
  const bool filling = std::ranges::any_of(controller.caches, [](const auto& cache) {
    return !cache->HasSynced() && !cache->health().unserved && FaultOf(*cache).empty();
  });
  return !filling && ((controller.running && controller.warm) || LacksACache(controller));
}

// The queues that hold a key, or whose workers do. Only the metrics know of all queues.
std::set<std::string> BusyQueues(const metrics::Registry& metrics) {
  std::set<std::string> busy;
  const std::string text = metrics.Render();
  for (const std::string_view line : Split(text, '\n')) {
    if ((line.starts_with("workqueue_depth{") ||
         line.starts_with("workqueue_unfinished_work_seconds{")) &&
        !line.ends_with("} 0")) {
      busy.emplace(Split(line, '"').at(1));
    }
  }
  return busy;
}

// Tells when the controllers have been through the work that they found at the start.
class Settling {
 public:
  explicit Settling(Duration shortest) : shortest_(shortest) {}

  // `age` counts from when all had begun.
  bool HasSettled(Duration age, const std::set<std::string>& busy, bool reading) {
    if (age < shortest_) {
      never_idle_.reset();
      return false;
    }
    if (!never_idle_) never_idle_ = busy;
    std::erase_if(*never_idle_, [&](const std::string& queue) { return !busy.contains(queue); });
    const bool rested = std::exchange(rests_, busy.empty() && !reading);
    return (rested && rests_) || (never_idle_->empty() && age >= shortest_ + kPatienceForRest);
  }

 private:
  const Duration shortest_;
  std::optional<std::set<std::string>> never_idle_;
  bool rests_ = false;
};

void NoteShortfalls(const std::vector<Progress>& controllers, bool timed_out, Rehearsal& run) {
  for (const Progress& controller : controllers) {
    const std::string name(controller.definition->name);
    for (const auto& cache : controller.caches) {
      const std::string fault = FaultOf(*cache);
      if (fault.empty()) continue;
      const std::string resource = cache->resource().Name();
      run.unreadable.emplace(resource, fault);
      if (!cache->HasSynced()) run.unfinished.emplace(name, "it cannot read " + resource);
    }
    if (timed_out) {
      run.unfinished.emplace(name, "the dry run did not end within " + FormatDuration(kLongestRun));
    }
  }
}

}  // namespace

Result<Rehearsal> Rehearse(const manager::Options& options, const manager::Cluster& cluster,
                           Clock& clock, const Rehearsal* earlier) {
  metrics::Registry metrics;
  client::DryRun dry_run(metrics);
  const HeldBack held_back(clock);
  std::atomic<bool> restored = false;
  const auto on_restore = [&](const std::string& /*sign*/) { restored = true; };

  ReadOnly read_only;
  manager::Cluster guarded = cluster;
  guarded.connect = [&](client::Config config) {
    Result<std::shared_ptr<client::Transport>> transport = cluster.connect(std::move(config));
    if (transport) *transport = read_only.Guard(std::move(*transport));
    return transport;
  };
  client::ClientOptions common = options.client;
  common.dry_run = &dry_run;
  const Result<std::unique_ptr<manager::ControllerSet>> set = manager::ControllerSet::Create(
      options, std::make_unique<manager::Clients>(guarded, common, clock, metrics), on_restore,
      clock, metrics);
  if (!set) return set.error();
  (*set)->Observe({});
  (*set)->Lead({});

  Settling settling(kShortestRun + (earlier == nullptr ? 0s : earlier->last_change_after));
  const Instant deadline = clock.Now() + kLongestRun;
  Instant begun = clock.Now();
  bool ended = false;
  while (!ended && clock.Now() < deadline) {
    clock.Sleep(kLookPeriod, {});
    if (!std::ranges::all_of((*set)->ProgressOfEach(), HasBegunOrCannot)) begun = clock.Now();
    ended = restored || (earlier != nullptr && held_back.Includes(earlier->changes)) ||
            settling.HasSettled(clock.Now() - begun, BusyQueues(metrics), !read_only.IsIdle());
  }

  if (restored) return Failed("etcd was restored from a backup meanwhile: run this again");
  Rehearsal run{.changes = held_back.changes(),
                .unreadable = read_only.Failures(),
                .last_change_after = std::max(held_back.last_new() - begun, Duration())};
  NoteShortfalls((*set)->ProgressOfEach(), !ended, run);
  return run;
}

}  // namespace skiff::preflight
