#pragma once

#include <functional>
#include <stop_token>
#include <string_view>
#include <unordered_map>

#include "pkg/api/namespace.h"
#include "pkg/base/failure_log.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/cleanup/namespaces/plan.h"
#include "pkg/controller/cleanup/namespaces/read_only_apis.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::namespaces {

inline constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-namespace-syncs",
     .key = "namespace.workers",
     .preset = "10",
     .help = "How many namespaces are emptied at a time.",
     .min = 1,
     .max = 1000,
     .configz = "NamespaceController.ConcurrentNamespaceSyncs"}};

inline constexpr settings::Setting<Duration> kSyncPeriod{
    {.flag = "namespace-sync-period",
     .key = "namespace.syncPeriod",
     .preset = "5m",
     .help = "How often every terminating namespace is looked at again. 0 turns that off.",
     .min = 0,
     .configz = "NamespaceController.NamespaceSyncPeriod"}};

inline constexpr settings::Setting<Duration> kDeletionDelay{
    {.flag = "namespace-deletion-delay",
     .key = "namespace.deletionDelay",
     .preset = "5s",
     .help = "The wait before a deleted namespace is emptied, in which every API server learns to "
             "refuse new content. A test cluster with one server can use 0s.",
     .min = 0}};

Definition Define();

// Empties each deleted namespace, reports progress in its conditions, and then releases it. The
// cache only says which namespaces to look at: every decision rests on live reads.
class NamespaceController final : public Controller {
 public:
  explicit NamespaceController(Context& context);

  void Observe(const std::stop_token& stop) override;
  void Run(const std::stop_token& stop) override;

  // Notes which APIs offer nothing to delete.
  Status LookAtApis(const std::stop_token& stop);
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);
  workqueue::WorkQueue& queue() { return loop_.queue(); }

 private:
  struct Edit {
    std::string_view subresource;
    std::string_view reason;
    std::function<api::Namespace(api::Namespace)> apply;
  };

  // The last pass over all resources of a namespace that stays.
  struct WholePass {
    Symbol uid;
    Findings findings;
    Instant ended;
  };

  workqueue::Outcome Empty(const workqueue::Key& key, const std::stop_token& stop);
  // Those of a recent pass; none where it is time for another.
  Obstacles KnownObstacles(const api::Namespace& space);
  void ReportTerminating(metrics::Scrape& scrape);
  void OnChange(const api::Namespace* before, const api::Namespace* after);
  void QueueTerminating();
  workqueue::Outcome Resync();
  // Nothing where the namespace went meanwhile, or `stop` came. With `only`, it looks at just the
  // pods and those resources.
  std::optional<Findings> SweepWhileItExists(const api::Namespace& space, const Obstacles* only,
                                             const std::stop_token& stop);
  // Writes the edit if it changes anything, and keeps `space` current.
  Status Write(api::Ptr<api::Namespace>& space, const Edit& edit, const std::stop_token& stop);

  client::Client& client_;
  client::Client& discovery_;
  Clock& clock_;
  FailureLog failures_{clock_};
  const Duration sync_period_;
  const Duration deletion_delay_;
  const cache::Lister<api::Namespace> namespaces_;
  ReadOnlyApis read_only_apis_;

  Mutex mutex_;
  std::unordered_map<Symbol, std::stop_source> sweeps_
      GUARDED_BY(mutex_);  // Under way, by the namespace's UID.
  std::unordered_map<Symbol, WholePass> last_passes_ GUARDED_BY(mutex_);  // By name.
  ControlLoop loop_;
  metrics::Subscription report_;
};

}  // namespace skiff::controller::namespaces
