#include "pkg/controller/workloads/cronjob/controller.h"

#include <condition_variable>
#include <unordered_set>

#include "pkg/base/strings.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/cronjob/plan.h"

namespace skiff::controller::cronjob {
namespace {

constexpr settings::Setting<int> kWorkers{{.flag = "concurrent-cron-job-syncs",
                                           .key = "cronJob.workers",
                                           .preset = "5",
                                           .help = "How many CronJobs are synced at once.",
                                           .min = 1,
                                           .configz = "CronJobController.ConcurrentCronJobSyncs"}};

// Timers run on another clock than schedules, and a pass that comes early finds nothing due.
constexpr Duration kLateness = 100ms;
constexpr Duration kShutdownPatience = 2s;

// The starts whose Job may exist while no stored status says so. Thread-safe.
class OpenStarts {
 public:
  struct Start {
    Symbol cron_job_uid;
    Second time;
    bool made = false;  // Otherwise the outcome of its creation is not known.
  };

  std::optional<Start> Find(const api::ObjectMeta& cron_job) {
    const std::scoped_lock lock(mutex_);
    const auto found = starts_.find(cron_job.key());
    if (found == starts_.end() || found->second.cron_job_uid != cron_job.uid) return std::nullopt;
    return found->second;
  }

  void Open(const api::ObjectKey& cron_job, const Start& start) {
    const std::scoped_lock lock(mutex_);
    starts_[cron_job] = start;
  }

  void Close(const api::ObjectKey& cron_job) {
    const std::scoped_lock lock(mutex_);
    if (starts_.erase(cron_job) > 0) closed_.notify_all();
  }

  void AwaitAll(Duration patience) {
    std::unique_lock lock(mutex_);
    closed_.wait_for(lock, patience, [this] { return starts_.empty(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable closed_;
  std::unordered_map<api::ObjectKey, Start> starts_;
};

class CronJobController final : public Controller {
 public:
  explicit CronJobController(Context& context)
      : clock_(context.clock),
        client_(context.client),
        events_(context.events),
        cron_jobs_(context),
        jobs_(context),
        by_controller_(IndexByController(jobs_.cache())),
        skew_(context.metrics.GetHistogram(
            {.name = "cronjob_controller_job_creation_skew_duration_seconds",
             .help = "Time from a scheduled start to the creation of its Job."},
            metrics::ExponentialBuckets(1, 2, 10))),
        loop_(context, {.name = "cronjob"}, context.settings.Get(kWorkers),
              std::bind_front(&CronJobController::Reconcile, this)) {
    const auto rescheduled = Changed(&api::CronJob::schedule, &api::CronJob::time_zone);
    loop_.For(cron_jobs_.cache(), {.on_update = std::not_fn(rescheduled)});
    cron_jobs_.cache().AddHandler([=, this](const api::CronJob* before, const api::CronJob* after) {
      if (!before || !after || !rescheduled(*before, *after) || !loop_.queue().IsOpen()) return;
      // A start that only the new schedule has missed is no reason for a Job now.
      const std::optional<Second> ahead = NextStart(*after);
      loop_.queue().AddAfter(after->meta.key(), ahead ? Until(*ahead) : 0s);
    });
    loop_.Owns(jobs_.cache(), cron_jobs_.cache(),
               {.on_update = Changed(&api::ObjectMeta::owners, &api::Job::finished)});
  }

  void Run(const std::stop_token& stop) override {
    // The reference cannot record a Job that it finds made, so the status must still go out.
    on_stop_.emplace(stop, [this] { open_starts_.AwaitAll(kShutdownPatience); });
    loop_.Start(stop);
  }

 private:
  std::optional<Second> NextStart(const api::CronJob& cron_job) const {
    Events ignored;
    const std::optional<Schedule> schedule = ScheduleOf(cron_job, own_zone_, ignored);
    return schedule ? FindStarts(cron_job, *schedule, clock_.WallNow()).ahead : std::nullopt;
  }

  Duration Until(Second start) const {
    const double seconds = std::chrono::duration<double>(start - clock_.WallNow()).count();
    return FromSeconds(std::max(seconds, 0.0)) + kLateness;
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    api::Ptr<api::CronJob> cron_job = cron_jobs_.cache().Find(key) ? cron_jobs_.Find(key) : nullptr;
    if (!cron_job) {
      open_starts_.Close(key);
      return workqueue::Settled{};
    }
    Result<Plan> plan = Look(*cron_job, stop);
    JsonValue json;
    if (plan && (plan->start || plan->accuses || !plan->expired.empty())) {
      auto live = client::DynamicClient(client_).Get<api::CronJob>(key, stop);
      if (!live) return End(key, live.error(), plan->ahead);
      if (live->typed->meta.resource_version != cron_job->meta.resource_version) {
        cron_job = *cron_jobs_.Record(live->typed);
        plan = Look(*cron_job, stop);
      }
      json = std::move(live->json);
    }
    if (!plan) return End(key, plan.error(), NextStart(*cron_job));
    return End(key, CarryOut(*cron_job, json["spec"]["jobTemplate"], *plan, stop), plan->ahead);
  }

  workqueue::Outcome End(const workqueue::Key& key, const Status& status,
                         std::optional<Second> ahead) {
    if (status.ok() && ahead) return workqueue::Revisit{Until(*ahead)};
    if (status.ok()) return workqueue::Settled{};
    if (ahead) loop_.queue().AddAfter(key, Until(*ahead));
    const bool quiet = status.IsConflict() || status.ProvesAbsent(key.name) ||
                       workloads::IsNamespaceTerminating(status);
    return workqueue::Retry{.cause = quiet ? Status() : status};
  }

  // Null where it does not exist.
  Result<JobPtr> ReadJob(const api::ObjectKey& key, const std::stop_token& stop) {
    Result<JobPtr> job = client_.Get<api::Job>(key, stop);
    return job.status().ProvesAbsent(key.name) ? JobPtr() : job;
  }

  // Plans from the cached Jobs, and from live reads of those that the cache should have but lacks.
  Result<Plan> Look(const api::CronJob& cron_job, const std::stop_token& stop) {
    Sighting seen;
    for (const JobPtr& cached : by_controller_.Lookup(ControlledBy(cron_job.meta))) {
      JobPtr known = jobs_.Find(cached->meta.key());
      if (known && IsControlledBy(known->meta, cron_job.meta)) seen.own.push_back(std::move(known));
    }
    if (const auto open = open_starts_.Find(cron_job.meta)) {
      if (open->made) seen.made = open->time;
      const Symbol name = JobName(cron_job, open->time);
      if (!std::ranges::contains(seen.own, name,
                                 [](const JobPtr& job) { return job->meta.name; })) {
        const Result<JobPtr> job = ReadJob({.ns = cron_job.meta.ns, .name = name}, stop);
        if (!job) return job.error();
        if (*job && IsControlledBy((*job)->meta, cron_job.meta)) seen.own.push_back(*job);
      }
    }
    std::unordered_set<Symbol> own_uids;
    for (const JobPtr& job : seen.own) own_uids.insert(job->meta.uid);
    for (const api::ObjectReference& entry : cron_job.status.active) {
      if (entry.name.empty() || own_uids.contains(entry.uid)) continue;
      const Result<JobPtr> job = ReadJob({.ns = cron_job.meta.ns, .name = entry.name}, stop);
      if (!job) return job.error();
      if (*job) seen.others.push_back(*job);
    }
    std::ranges::sort(seen.own, {}, [](const JobPtr& job) { return job->meta.name.view(); });
    return PlanPass(cron_job, seen, own_zone_, clock_.WallNow());
  }

  Status CarryOut(const api::CronJob& cron_job, const JsonValue& job_template, Plan& plan,
                  const std::stop_token& stop) {
    const api::ObjectKey key = cron_job.meta.key();
    for (client::Event& remark : plan.remarks) Tell(cron_job, std::move(remark));
    Status status = plan.replaces ? DeleteActive(cron_job, plan.status, stop) : Status();
    if (status.ok() && plan.start) {
      status = Start(cron_job, job_template, *plan.start, plan.status, stop);
    }
    // Should the write fail, the start's Job may be gone by the next pass.
    if (const std::optional<Time>& last = plan.status.last_schedule_time;
        last > cron_job.status.last_schedule_time && !client_.dry_run()) {
      open_starts_.Open(key, {.cron_job_uid = cron_job.meta.uid,
                              .time = std::chrono::floor<std::chrono::seconds>(*last),
                              .made = true});
    }
    if (plan.status != cron_job.status) {
      const api::StatusUpdate<api::CronJob> update{{cron_job}, plan.status};
      const auto stored = cron_jobs_.Record(client::DynamicClient(client_).Update<api::CronJob>(
          key, api::ToJson(update), "its Jobs have changed",
          open_starts_.Find(cron_job.meta) ? std::stop_token() : stop, "status"));
      if (!stored) return stored.error();
    }
    if (!LeavesDoubt(status)) open_starts_.Close(key);
    for (client::Event& news : plan.news) Tell(cron_job, std::move(news));
    // Only now: until its start is stored, a Job is the only trace of it.
    for (const JobPtr& job : plan.expired) {
      Status deleted = Delete(cron_job, *job, "it is beyond its CronJob's history limit", stop);
      if (status.ok()) status = std::move(deleted);
    }
    return status;
  }

  Status DeleteActive(const api::CronJob& cron_job, api::CronJobStatus& status,
                      const std::stop_token& stop) {
    while (!status.active.empty()) {
      api::Job job;
      job.meta = {.ns = cron_job.meta.ns,
                  .name = status.active.front().name,
                  .uid = status.active.front().uid};
      const JobPtr known = jobs_.Find(job.meta.key());
      if (known && known->meta.uid == job.meta.uid) job = *known;
      Status deleted = Delete(cron_job, job, "its CronJob's next start replaces it", stop);
      if (!deleted.ok()) return deleted;
      status.active.erase(status.active.begin());
    }
    return {};
  }

  Status Delete(const api::CronJob& cron_job, const api::Job& job, std::string_view reason,
                const std::stop_token& stop) {
    Status outcome = jobs_.Delete(
        job, {.uid = job.meta.uid, .propagation = "Background", .reason = std::string(reason)},
        stop);
    if (outcome.ProvesAbsent(job.meta.name) || outcome.IsConflict()) return {};
    if (outcome.ok()) {
      Tell(cron_job,
           {{}, client::kNormal, "SuccessfulDelete", StrCat("Deleted job ", job.meta.name)});
    } else if (outcome.fault() != Fault::kCancelled) {
      Tell(cron_job, {{}, client::kWarning, "FailedDelete", "Deleted job: " + outcome.message()});
    }
    return outcome;
  }

  Status Start(const api::CronJob& cron_job, const JsonValue& job_template, Second start,
               api::CronJobStatus& status, const std::stop_token& stop) {
    const api::ObjectKey key{.ns = cron_job.meta.ns, .name = JobName(cron_job, start)};
    open_starts_.Open(cron_job.meta.key(), {.cron_job_uid = cron_job.meta.uid, .time = start});
    Result<JobPtr> job = client::DynamicClient(client_).Create<api::Job>(
        key, JobFor(cron_job, job_template, start), "a start of its CronJob is due", stop);
    if (job.status().IsConflict()) {
      job = client_.Get<api::Job>(key, stop);
      if (!job) return job.error();
      if (!IsControlledBy((*job)->meta, cron_job.meta)) return {};
    }
    if (!job) {
      const Status& error = job.error();
      if (error.fault() != Fault::kCancelled && !workloads::IsNamespaceTerminating(error)) {
        Tell(cron_job,
             {{}, client::kWarning, "FailedCreate", "Error creating job: " + error.message()});
      }
      return error;
    }
    status.last_schedule_time = start;
    if (*job == nullptr) return {};  // A dry run.
    status.active.push_back(api::ReferenceTo(api::Job::kResource, (*job)->meta));
    skew_.Observe(std::chrono::duration<double>((*job)->creation_time - start).count());
    Tell(cron_job, {{}, client::kNormal, "SuccessfulCreate", StrCat("Created job ", key.name)});
    return {};
  }

  void Tell(const api::CronJob& cron_job, client::Event event) {
    event.object = api::ReferenceTo(api::CronJob::kResource, cron_job.meta);
    events_.Record(std::move(event));
  }

  Clock& clock_;
  client::Client& client_;
  client::EventRecorder& events_;
  const Zone own_zone_ = Zone::OfProcess();
  Overlay<api::CronJob> cron_jobs_;
  Overlay<api::Job> jobs_;
  const cache::Index<api::Job> by_controller_;
  metrics::Histogram& skew_;
  OpenStarts open_starts_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "cronjob-controller",
          .alias = "cronjob",
          .client_name = "cronjob-controller",
          .event_source = "cronjob-controller",
          .settings = {kWorkers},
          .create = Create<CronJobController>,
          .rights = {ToWatch("batch", {"cronjobs", "jobs"}),
                     {"batch", {"cronjobs"}, {"get"}},
                     {"batch", {"cronjobs/status", "cronjobs/finalizers"}, {"update"}},
                     {"batch", {"jobs"}, {"create", "delete", "get"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::cronjob
