#include "pkg/controller/cleanup/ttlafterfinished/controller.h"

#include "pkg/controller/control_loop.h"

namespace skiff::controller::ttlafterfinished {
namespace {

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-ttl-after-finished-syncs",
     .key = "ttlAfterFinished.workers",
     .preset = "5",
     .help = "How many finished Jobs are deleted at once.",
     .min = 1,
     .configz = "TTLAfterFinishedController.ConcurrentTTLSyncs"}};

bool Expires(const api::Job& job) {
  return job.ttl_seconds && !job.meta.terminating() && job.finished();
}

class TtlAfterFinished final : public Controller {
 public:
  explicit TtlAfterFinished(Context& context)
      : jobs_(context.Require<api::Job>()),
        client_(context.client),
        clock_(context.clock),
        delays_(context.metrics.GetHistogram(
            {.name = "ttl_after_finished_controller_job_deletion_duration_seconds",
             .help = "Time from a Job's expiry to its deletion."},
            metrics::ExponentialBuckets(0.1, 2, 14))),
        loop_(context, {.name = "ttl_jobs_to_delete"}, context.settings.Get(kWorkers),
              std::bind_front(&TtlAfterFinished::Reconcile, this)) {
    loop_.Watches(jobs_, [](const api::Job& job) {
      return Expires(job) ? ControlLoop::Keys{job.meta.key()} : ControlLoop::Keys();
    });
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Job> cached = jobs_.Find(key);
    if (!cached) return workqueue::Settled{};
    if (const auto wait = WaitFor(*cached)) return *wait;
    const Result<api::Ptr<api::Job>> live = client_.Get<api::Job>(key, stop);
    if (!live) return OutcomeOf(live.error(), key);
    const api::Job& job = **live;
    if (const auto wait = WaitFor(job)) return *wait;

    // The version keeps a Job whose time to live is raised at this moment.
    const Status deleted = client_.Delete(api::Job::kResource, key,
                                          {.uid = job.meta.uid,
                                           .resource_version = job.meta.resource_version,
                                           .propagation = "Foreground",
                                           .reason = "its time to live is over"},
                                          stop);
    if (deleted.ok() && !client_.dry_run()) delays_.Observe(SecondsSince(**PlanExpiry(job)));
    return OutcomeOf(deleted, key);
  }

  // Nothing once the Job has expired.
  std::optional<workqueue::Outcome> WaitFor(const api::Job& job) const {
    const Result<std::optional<Time>> expiry = PlanExpiry(job);
    if (!expiry) return workqueue::Retry{.cause = expiry.error()};
    if (!*expiry) return workqueue::Settled{};
    const double overdue = SecondsSince(**expiry);
    if (overdue < 0) return workqueue::Revisit{FromSeconds(-overdue)};
    return std::nullopt;
  }

  double SecondsSince(Time time) const {
    return std::chrono::duration<double>(clock_.WallNow() - time).count();
  }

  static workqueue::Outcome OutcomeOf(const Status& status, const workqueue::Key& key) {
    if (status.IsConflict()) return workqueue::Retry{};
    return workqueue::SettledIfOk(status.ProvesAbsent(key.name) ? Status() : status);
  }

  const cache::Lister<api::Job> jobs_;
  client::Client& client_;
  Clock& clock_;
  metrics::Histogram& delays_;
  ControlLoop loop_;
};

}  // namespace

Result<std::optional<Time>> PlanExpiry(const api::Job& job) {
  if (!Expires(job)) return std::optional<Time>();
  const std::optional<Time>& end = job.status.ending()->transition_time;
  if (!end) return Failed("the condition that finished it has no lastTransitionTime");
  return std::optional(*end + std::chrono::seconds(*job.ttl_seconds));
}

Definition Define() {
  return {.name = "ttl-after-finished-controller",
          .alias = "ttl-after-finished",
          .client_name = "ttl-after-finished-controller",
          .event_source = "ttl-after-finished-controller",
          .settings = {kWorkers},
          .create = Create<TtlAfterFinished>,
          .rights = {ToWatch("batch", {"jobs"}), {"batch", {"jobs"}, {"get", "delete"}}}};
}

}  // namespace skiff::controller::ttlafterfinished
