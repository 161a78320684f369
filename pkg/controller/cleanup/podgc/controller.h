#pragma once

#include <map>
#include <utility>

#include "pkg/base/failure_log.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/cleanup/podgc/plan.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::podgc {

inline constexpr settings::Setting<int> kTerminatedThreshold{
    {.flag = "terminated-pod-gc-threshold",
     .key = "podGC.terminatedPodGCThreshold",
     .preset = "12500",
     .help = "How many terminated pods are kept. 0 or less keeps all.",
     .configz = "PodGCController.TerminatedPodGCThreshold"}};

inline constexpr settings::Setting<Duration> kTerminatedTtl{
    {.flag = "terminated-pod-ttl",
     .key = "podGC.terminatedPodTTL",
     .preset = "0s",
     .help = "How long a pod is kept after it has finished, unless a Job controls it. 0 sets no "
             "limit.",
     .min = 0}};

// The metrics of forced deletions, by namespace and rule. Thread-safe.
class DeletionCounts {
 public:
  explicit DeletionCounts(metrics::Registry& metrics);

  void Note(const Symbol& ns, const Rule& rule, bool failed, Instant now);
  // Where namespaces come and go, their series would otherwise pile up for ever.
  void DropIdle(const cache::Lister<api::Pod>& pods, Instant now);

 private:
  struct Count {
    double attempts = 0;
    double errors = 0;
    Instant latest;
  };

  void Report(metrics::Scrape& scrape);

  Mutex mutex_;
  std::map<std::pair<Symbol, std::string_view>, Count> counts_ GUARDED_BY(mutex_);
  metrics::Subscription reporting_;
};

// Force-deletes pods that no kubelet will finish, and terminated ones that are too many or too old.
class PodGc final : public Controller {
 public:
  explicit PodGc(Context& context);

  void Run(const std::stop_token& stop) override;

  // What fails waits for the next.
  void Sweep(const std::stop_token& stop);

 private:
  Pods Candidates() const;
  void CollectOutOfService(const Symbol& node, const Pods& pods, const std::stop_token& stop);
  void CollectOrphans(const PodsByNode& orphans, const std::stop_token& stop);
  void CollectIfNodeIsGone(const Symbol& node, const Pods& pods, const std::stop_token& stop);
  bool ForceDelete(const api::Pod& pod, const Rule& rule, const std::stop_token& stop);
  Status Send(const api::ObjectKey& key, const ForceDeletion& plan, const std::stop_token& stop);

  const cache::Lister<api::Pod> pods_;
  const cache::Index<api::Pod> pods_by_node_;
  const cache::Index<api::Pod> pods_by_state_;
  const cache::Lister<api::Node> nodes_;
  client::Client& client_;
  Clock& clock_;
  FailureLog failures_{clock_};
  const int threshold_;
  const Duration ttl_;

  DeletionCounts counts_;
  std::map<Symbol, Instant> missing_since_;  // Names of nodes in quarantine.
  workqueue::WorkQueue expired_;             // Those whose quarantine is over.
  ControlLoop loop_;                         // Its one key stands for the next sweep.
};

Definition Define();

}  // namespace skiff::controller::podgc
