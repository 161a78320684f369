#include "pkg/controller/workloads/job/controller.h"

#include <atomic>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/job/metrics.h"
#include "pkg/controller/workloads/job/status.h"
#include "pkg/controller/workloads/job/tracking.h"
#include "pkg/controller/workloads/owner_pass.h"
#include "pkg/controller/workloads/pod_control.h"
#include "pkg/controller/workloads/pod_template.h"

namespace skiff::controller::job {
namespace {

constexpr settings::Setting<int> kWorkers{{.flag = "concurrent-job-syncs",
                                           .key = "job.workers",
                                           .preset = "5",
                                           .help = "How many Jobs are synced at once.",
                                           .min = 1,
                                           .configz = "JobController.ConcurrentJobSyncs"}};

// Gathers the changes of many pods into one write of the status.
constexpr Duration kGathering = 1s;

// The UIDs of the pods for which `send` succeeded, and one of the errors.
Status SendForEach(const Pods& pods, const std::function<Status(const PodPtr&)>& send,
                   std::unordered_set<Symbol>& done, const std::stop_token& stop) {
  std::mutex mutex;
  return workloads::SendAll(
      pods.size(),
      [&](size_t index) {
        Status status = send(pods[index]);
        const std::scoped_lock lock(mutex);
        if (status.ok()) done.insert(pods[index]->meta.uid);
        return status;
      },
      stop);
}

class JobController final : public Controller {
 public:
  explicit JobController(Context& context)
      : clock_(context.clock),
        events_(context.events),
        metrics_(context.metrics),
        jobs_(context),
        pod_control_(context, api::Job::kResource, jobs_.dependents()),
        orphans_(context, jobs_, context.settings.Get(kWorkers)),
        loop_(context, {.name = "job", .base_delay = 1s, .max_delay = 60s},
              context.settings.Get(kWorkers), std::bind_front(&JobController::Reconcile, this)) {
    jobs_.WireGathering(
        loop_, {.on_update = Changed(&api::ObjectMeta::owners, &api::ObjectMeta::deletion_time,
                                     &api::ObjectMeta::finalizers, &api::Pod::labels,
                                     &api::Pod::phase, &api::Pod::progress_part),
                .delay = kGathering});
    jobs_.dependents().cache().AddHandler(std::bind_front(&JobController::OnPodChange, this));
    jobs_.owners().cache().AddHandler([this](const api::Job* before, const api::Job* after) {
      if (before == nullptr && after->foreign()) metrics_.NoteForeign(*after);
    });
  }

  void Run(const std::stop_token& stop) override {
    orphans_.Start(stop);
    loop_.Start(stop);
  }

 private:
  using Pass = workloads::OwnerPass<api::Job, api::Pod>;

  void OnPodChange(const api::Pod* before, const api::Pod* after) {
    metrics_.NotePodChange(before, after);
    if (!before || !after || before->finished() || !after->finished()) return;
    // There is nothing to gather where a Job's only pod has ended.
    const api::Ptr<api::Job> job = FindController(jobs_.owners().cache(), after->meta);
    if (job && job->parallelism <= 1) loop_.queue().Add(job->meta.key());
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    // Not Owners::Find, since the server admits a Job with an empty selector.
    const api::Ptr<api::Job> job =
        jobs_.owners().cache().Find(key) ? jobs_.owners().Find(key) : nullptr;
    if (job && (job->finished() || job->meta.terminating())) orphans_.QueuePodsOf(*job);
    if (!job || job->finished() || job->foreign()) return Retire(key, job.get());
    if (!job->selector.IsUnderstood()) {
      LOG(WARNING) << "Job " << key << " is left alone: its selector has an unknown operator";
      return workqueue::Settled{};
    }
    if (!job->indexed() && !job->completion_mode.empty() && job->completion_mode != "NonIndexed") {
      Tell(*job, client::kWarning, "UnknownCompletionMode",
           "Skipped Job sync because completion mode is unknown");
      return workqueue::Settled{};
    }
    const Instant began = clock_.Now();
    Pass pass(jobs_, job, {.finalizer = kFinalizer, .reads_json = true, .plan_claim = &PlanClaim},
              stop);
    Plan plan;
    const Status status = Sync(pass, plan, stop);
    metrics_.NotePass(*job, plan.action, status.ok(), clock_.Now() - began);
    if (!plan.revisit) return pass.End(status);
    const std::chrono::duration<double> wait = *plan.revisit - clock_.WallNow();
    return pass.End(status, FromSeconds(std::max(wait.count(), 0.001)));
  }

  workqueue::Outcome Retire(const workqueue::Key& key, const api::Job* job) {
    {
      const MutexLock lock(mutex_);
      backoffs_.erase(key);
    }
    if (job == nullptr) return workqueue::Settled{};
    // Its records keep the pods that it has let go from being taken for orphans.
    const Group group = ControlledBy(job->meta);
    const std::optional<Duration> left = jobs_.dependents().UntilOverdue(group);
    if (left > 0s) return workqueue::Revisit{*left};
    jobs_.dependents().Forget(group);
    return workqueue::Settled{};
  }

  Status Sync(Pass& pass, Plan& plan, const std::stop_token& stop) {
    const Backoff backoff = BackoffOf(pass.owner());
    Result<Pods> pods = pass.ClaimAll();
    for (; pods; pods = pass.ClaimAll()) {
      if (pass.owner().finished()) return {};
      plan = PlanPass(pass.owner(), *pods, backoff, clock_.WallNow());
      if (pass.confirmed() || !NeedsLiveReads(pass, *pods, plan)) break;
      if (Status confirmed = pass.Confirm(); !confirmed.ok()) return confirmed;
    }
    if (!pods) return pods.error();
    const api::Job& job = pass.owner();
    Remember(job, plan.backoff);

    Effects effects;
    const Status adjusted =
        plan.create.empty() ? Remove(job, plan, effects, stop) : Create(pass, plan, effects, stop);
    const Status counted =
        Count(job, PlanCounting(job, *pods, plan, effects, clock_.WallNow()), stop);
    return adjusted.ok() || workloads::IsNamespaceTerminating(adjusted) ? counted : adjusted;
  }

  // No precondition stops a fresh status from counting a stale pod for the second time.
  bool NeedsLiveReads(const Pass& pass, const Pods& pods, const Plan& plan) {
    if (!plan.create.empty() || !plan.remove.empty()) return true;
    return jobs_.dependents().InDoubt(pass.group()) &&
           PlanCounting(pass.owner(), pods, plan, {}, clock_.WallNow()).irrevocable;
  }

  Status Create(const Pass& pass, const Plan& plan, Effects& effects, const std::stop_token& stop) {
    const api::Job& job = pass.owner();
    const Result<JsonValue> pod =
        workloads::PodFromTemplate(pass.json()["spec"]["template"], api::Job::kResource, job.meta);
    if (!pod) return pod.error();
    const std::string reason = StrCat("Job ", job.meta.name, " has work to do");
    std::atomic<size_t> created = 0;
    Status status = workloads::SendWithSlowStart(
        plan.create.size(),
        [&](size_t index) {
          Status made =
              pod_control_.Create(job.meta, Equip(*pod, job, plan.create[index]), reason, stop);
          if (!jobs_.client().dry_run()) metrics_.NoteCreation(job, plan, made.ok());
          if (made.ok()) ++created;
          return made;
        },
        stop);
    effects.created = created;
    return status;
  }

  Status Remove(const api::Job& job, const Plan& plan, Effects& effects,
                const std::stop_token& stop) {
    const std::string reason =
        StrCat("Job ", job.meta.name, plan.verdict ? " is ending" : " has too many pods");
    const auto remove = [&](const PodPtr& chosen) -> Status {
      // The version spares a surplus pod that has ended meanwhile. Once let go, it must not stay.
      const Result<PodPtr> pod = plan.verdict || !IsTracked(*chosen)
                                     ? chosen
                                     : LetGo(jobs_, chosen, Precondition::kVersion, reason, stop);
      if (!pod || *pod == nullptr) return pod.status();
      return pod_control_.DeleteAnyVersion(job.meta, **pod, reason, stop);
    };
    return SendForEach(plan.remove, remove, effects.removed, stop);
  }

  Status Count(const api::Job& planned, const Counting& counting, const std::stop_token& stop) {
    api::Job job = planned;
    api::JobStatus status = counting.status;
    Status released;
    if (!counting.let_go.empty()) {
      if (Status stored = Store(job, status, stop); !stored.ok()) return stored;
      for (const Symbol& action : counting.rule_actions) metrics_.NoteRuleAction(action);
      const std::string reason = StrCat("Job ", job.meta.name, " has its outcome");
      std::unordered_set<Symbol> done;
      released = SendForEach(
          counting.let_go,
          [&](const PodPtr& pod) {
            return LetGo(jobs_, pod, Precondition::kUid, reason, stop).status();
          },
          done, stop);
      CountListed(job, [&](const Symbol& uid) { return !done.contains(uid); }, status);
    }
    if (counting.ending && released.ok() && status.uncounted.size() == 0) {
      Finish(job, *counting.ending, clock_.WallNow(), status);
    }
    const Status stored = Store(job, status, stop);
    return released.ok() ? stored : released;
  }

  // Writes the status if it differs, and leaves both arguments as they are stored.
  Status Store(api::Job& job, api::JobStatus& status, const std::stop_token& stop) {
    if (status == job.status) return {};
    const auto put = [&] {
      const api::StatusUpdate<api::Job> update{{job}, status};
      return jobs_.owners().Record(client::DynamicClient(jobs_.client())
                                       .Update<api::Job>(job.meta.key(), api::ToJson(update),
                                                         "its counts are out of date", stop,
                                                         "status"));
    };
    Result<api::Ptr<api::Job>> stored = put();
    // Older servers refuse a resumed Job's new start time.
    if (stored.status().code() == 422 && job.status.start_time &&
        status.start_time != job.status.start_time) {
      status.start_time = job.status.start_time;
      stored = put();
    }
    if (stored.status().ProvesAbsent(job.meta.name)) return workloads::Outdated("it is gone");
    if (!stored) return stored.error();
    if (*stored == nullptr) {  // A dry run.
      job.status = status;
      return {};
    }
    Announce(job, (*stored)->status);
    job = **stored;
    status = job.status;
    return {};
  }

  // `job` is the one from before the write.
  void Announce(const api::Job& job, const api::JobStatus& stored) {
    metrics_.NoteStored(job, stored);
    const bool suspended = stored.Holding("Suspended") != nullptr;
    if (suspended != (job.status.Holding("Suspended") != nullptr)) {
      Tell(job, client::kNormal, suspended ? "Suspended" : "Resumed",
           suspended ? "Job suspended" : "Job resumed");
    }
    const api::JobCondition* ending = stored.ending();
    if (ending == nullptr) return;
    if (ending->type == "Failed") {
      Tell(job, client::kWarning, EventReason(ending->reason), ending->message);
      return;
    }
    if (stored.succeeded > job.completions.value_or(stored.succeeded)) {
      Tell(job, client::kWarning, "TooManySucceededPods",
           "Too many succeeded pods running after completion count reached");
    }
    Tell(job, client::kNormal, "Completed", "Job completed");
  }

  // An Event's reason must be a constant.
  static std::string_view EventReason(const Symbol& failure) {
    for (const std::string_view known :
         {"BackoffLimitExceeded", "DeadlineExceeded", "FailedIndexes", "MaxFailedIndexesExceeded",
          "PodFailurePolicy"}) {
      if (failure == known) return known;
    }
    return "Failed";
  }

  void Tell(const api::Job& job, std::string_view type, std::string_view reason,
            std::string_view message) {
    events_.Record(
        {api::ReferenceTo(api::Job::kResource, job.meta), type, reason, std::string(message)});
  }

  Backoff BackoffOf(const api::Job& job) {
    const MutexLock lock(mutex_);
    const auto found = backoffs_.find(job.meta.key());
    const bool known = found != backoffs_.end() && found->second.first == job.meta.uid;
    return known ? found->second.second : Backoff();
  }

  void Remember(const api::Job& job, const Backoff& backoff) {
    const MutexLock lock(mutex_);
    if (backoff.failures == 0 && backoff.seen.empty()) {
      backoffs_.erase(job.meta.key());
    } else {
      backoffs_[job.meta.key()] = {job.meta.uid, backoff};
    }
  }

  Clock& clock_;
  client::EventRecorder& events_;
  Metrics metrics_;
  Jobs jobs_;
  workloads::PodControl pod_control_;
  Mutex mutex_;
  // With the Job's UID, so that a namesake inherits none.
  std::unordered_map<api::ObjectKey, std::pair<Symbol, Backoff>> backoffs_ GUARDED_BY(mutex_);
  Orphans orphans_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "job-controller",
          .alias = "job",
          .client_name = "job-controller",
          .event_source = "job-controller",
          .settings = {kWorkers},
          .create = controller::Create<JobController>,
          .rights = {ToWatch("batch", {"jobs"}),
                     ToWatch("", {"pods"}),
                     {"batch", {"jobs"}, {"get"}},
                     {"batch", {"jobs/status", "jobs/finalizers"}, {"update"}},
                     {"", {"pods"}, {"create", "delete", "list", "patch"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::job
