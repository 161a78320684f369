#include "pkg/controller/cleanup/podgc/controller.h"

#include <unordered_set>

#include "pkg/base/parallel.h"
#include "pkg/base/strings.h"
#include "pkg/controller/pod_disruption.h"
#include "pkg/controller/pod_indexes.h"

namespace skiff::controller::podgc {
namespace {

constexpr metrics::Family kAttempts{.name = "pod_gc_collector_force_delete_pods_total",
                                    .help = "Attempts to force-delete a pod."};
constexpr metrics::Family kErrors{.name = "pod_gc_collector_force_delete_pod_errors_total",
                                  .help = "Attempts to force-delete a pod that failed."};

constexpr Duration kSweepPause = 20s;
constexpr Duration kQuarantine = 40s;
// Long enough for a scraper to see a series' last value.
constexpr Duration kSeriesLingers = 5min;
// How long one read proves a node absent: a restore of etcd can bring it back.
constexpr Duration kProofLifetime = 2s;
constexpr size_t kPodsAtOnce = 16;

const cache::IndexKey& Bound() {
  static const cache::IndexKey kKey{.first = "bound"};
  return kKey;
}

const cache::IndexKey& Ending() {
  static const cache::IndexKey kKey{.first = "ending"};
  return kKey;
}

std::vector<cache::IndexKey> StatesOf(const api::Pod& pod) {
  std::vector<cache::IndexKey> states;
  if (!pod.node_name.empty()) states.push_back(Bound());
  if (pod.finished() || pod.meta.terminating()) states.push_back(Ending());
  return states;
}

std::string FailedRead(const Symbol& node) {
  return StrCat("cannot read node ", node, ", so its pods stay");
}

}  // namespace

DeletionCounts::DeletionCounts(metrics::Registry& metrics)
    : reporting_(metrics.OnScrape([this](metrics::Scrape& scrape) { Report(scrape); })) {}

void DeletionCounts::Note(const Symbol& ns, const Rule& rule, bool failed, Instant now) {
  const MutexLock lock(mutex_);
  Count& count = counts_[{ns, rule.name}];
  ++count.attempts;
  if (failed) ++count.errors;
  count.latest = now;
}

void DeletionCounts::DropIdle(const cache::Lister<api::Pod>& pods, Instant now) {
  const MutexLock lock(mutex_);
  if (counts_.empty()) return;
  std::unordered_set<Symbol> inhabited;
  for (const auto& pod : pods.List()) inhabited.insert(pod->meta.ns);
  std::erase_if(counts_, [&](const auto& entry) {
    return !inhabited.contains(entry.first.first) && now - entry.second.latest >= kSeriesLingers;
  });
}

void DeletionCounts::Report(metrics::Scrape& scrape) {
  const MutexLock lock(mutex_);
  for (const auto& [key, count] : counts_) {
    const metrics::Labels labels{{"namespace", key.first.str()},
                                 {"reason", std::string(key.second)}};
    scrape.AddCounter(kAttempts, labels, count.attempts);
    if (count.errors > 0) scrape.AddCounter(kErrors, labels, count.errors);
  }
}

PodGc::PodGc(Context& context)
    : pods_(context.Require<api::Pod>()),
      pods_by_node_(IndexPodsByNode(pods_)),
      pods_by_state_(pods_.AddIndex("podgc", StatesOf)),
      nodes_(context.Require<api::Node>()),
      client_(context.client),
      clock_(context.clock),
      threshold_(context.settings.Get(kTerminatedThreshold)),
      ttl_(context.settings.Get(kTerminatedTtl)),
      counts_(context.metrics),
      expired_(context.MakeQueue({.name = "orphaned_pods_nodes"})),
      loop_(context, {.name = "pod_gc_sweeps"}, 1,
            [this](const workqueue::Key&, const std::stop_token& stop) {
              Sweep(stop);
              return workqueue::Revisit{kSweepPause};
            }) {
  expired_.Open();  // Only a sweep adds to it.
}

void PodGc::Run(const std::stop_token& stop) {
  loop_.Start(stop);
  loop_.queue().Add({});
}

// A running pod is garbage only if its node is missing, and counting tells that none is. A change
// between the counts can at worst begin a quarantine anew.
Pods PodGc::Candidates() const {
  size_t on_nodes = 0;
  for (const auto& node : nodes_.List())
    on_nodes += pods_by_node_.Count({.first = node->meta.name});
  return on_nodes == pods_by_state_.Count(Bound()) ? pods_by_state_.Lookup(Ending()) : pods_.List();
}

void PodGc::Sweep(const std::stop_token& stop) {
  counts_.DropIdle(pods_, clock_.Now());
  std::optional<Time> expiry;
  if (ttl_ > 0s) expiry = clock_.WallNow() - std::chrono::ceil<Time::duration>(ttl_);
  const Pods candidates = Candidates();
  const Garbage garbage = FindGarbage(candidates, nodes_.List(), threshold_, expiry);
  ForEachInParallel(garbage.terminated.size(), kPodsAtOnce, [&](size_t index) {
    ForceDelete(*garbage.terminated[index], kTerminated, stop);
  });
  for (const auto& [node, pods] : garbage.out_of_service) CollectOutOfService(node, pods, stop);
  CollectOrphans(garbage.orphaned, stop);
  for (const auto& pod : garbage.unscheduled) ForceDelete(*pod, kUnscheduled, stop);
  ForEachInParallel(garbage.expired.size(), kPodsAtOnce,
                    [&](size_t index) { ForceDelete(*garbage.expired[index], kExpired, stop); });
}

// On a node that is back, a forced deletion would let a pod's successor run beside it.
void PodGc::CollectOutOfService(const Symbol& node, const Pods& pods, const std::stop_token& stop) {
  const Result<api::Ptr<api::Node>> live = client_.Get<api::Node>({.name = node}, stop);
  failures_.Failed(FailedRead(node), live.status());
  if (!live || !IsOutOfService(**live)) return;
  ForEachInParallel(pods.size(), kPodsAtOnce, [&](size_t index) {
    const api::Ptr<api::Node> cached = nodes_.Find({.name = node});
    if (cached && IsOutOfService(*cached)) ForceDelete(*pods[index], kOutOfService, stop);
  });
}

void PodGc::CollectOrphans(const PodsByNode& orphans, const std::stop_token& stop) {
  std::erase_if(missing_since_, [&](const auto& entry) { return !orphans.contains(entry.first); });
  const Instant now = clock_.Now();
  for (const auto& [node, pods] : orphans) {
    const Instant since = missing_since_.try_emplace(node, now).first->second;
    if (now - since >= kQuarantine) expired_.Add({.name = node});
  }
  const workqueue::Reconciler collect = [&](const workqueue::Key& key, const std::stop_token&) {
    CollectIfNodeIsGone(key.name, orphans.at(key.name), stop);
    return workqueue::Settled{};
  };
  while (expired_.Depth() > 0 && workqueue::ProcessNext(expired_, collect, stop)) {
  }
}

void PodGc::CollectIfNodeIsGone(const Symbol& node, const Pods& pods, const std::stop_token& stop) {
  const auto is_back = [&] { return nodes_.Find({.name = node}) != nullptr; };
  std::optional<Duration> proved;
  bool failed = false;
  for (const auto& pod : pods) {
    if (!proved || clock_.SinceBoot() - *proved > kProofLifetime) {
      const Status read =
          is_back() ? Status() : client_.Get<api::Node>({.name = node}, stop).status();
      if (!read.ProvesAbsent(node)) {
        failures_.Failed(FailedRead(node), read);
        missing_since_[node] = clock_.Now();
        return;
      }
      proved = clock_.SinceBoot();
    }
    if (is_back()) break;
    if (!ForceDelete(*pod, kOrphaned, stop)) failed = true;
  }
  // A pod that is bound to this name later gets a quarantine of its own.
  if (!failed) missing_since_.erase(node);
}

bool PodGc::ForceDelete(const api::Pod& pod, const Rule& rule, const std::stop_token& stop) {
  if (stop.stop_requested()) return false;
  const api::ObjectKey key = pod.meta.key();
  const Status status = Send(key, PlanForceDeletion(pod, rule, clock_.WallNow()), stop);
  if (client_.dry_run()) return status.ok();

  counts_.Note(key.ns, rule, /*failed=*/!status.ok(), clock_.Now());
  if (!status.ok()) failures_.Failed("cannot force-delete pod " + key.ToString(), status);
  return status.ok();
}

Status PodGc::Send(const api::ObjectKey& key, const ForceDeletion& plan,
                   const std::stop_token& stop) {
  if (plan.patch) {
    const Status status = client_.SendPatch<api::Pod>(key, *plan.patch, stop).status();
    if (!status.ok()) return status.ProvesAbsent(key.name) ? Status() : status;
  }
  if (!plan.deletion) return {};
  const Status status = client_.Delete(api::Pod::kResource, key, *plan.deletion, stop);
  return WasGone(status, key.name) ? Status() : status;
}

Definition Define() {
  return {.name = "pod-garbage-collector-controller",
          .alias = "podgc",
          .client_name = "pod-garbage-collector",
          .event_source = "pod-garbage-collector",
          .settings = {kTerminatedThreshold, kTerminatedTtl},
          .create = Create<PodGc>,
          .rights = {ToWatch("", {"nodes", "pods"}),
                     {"", {"nodes"}, {"get"}},
                     {"", {"pods/status"}, {"patch"}},
                     {"", {"pods"}, {"delete"}}}};
}

}  // namespace skiff::controller::podgc
