// Why a Job failed or waits, and why a CronJob does not start one.

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/cronjob/plan.h"
#include "pkg/controller/workloads/job/plan.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

namespace cronjob = controller::cronjob;
namespace job = controller::job;

bool HasEnded(const Record& record) {
  const api::Ptr<api::Job> typed = record.As<api::Job>();
  return typed && typed->finished();
}

// What the controller remembers of the pods that it has counted, and let go of.
job::Backoff BackoffAfter(const Records& ended) {
  job::Backoff backoff;
  for (const Record* each : ended) {
    if (job::IsTracked(*each->pod)) continue;
    if (job::HasSucceeded(*each->pod)) break;
    ++backoff.failures;
    backoff.latest_end = std::max(backoff.latest_end, job::EndOf(*each->pod));
  }
  return backoff;
}

Records NewestFirst(Records records) {
  // A CronJob's names end in the time of the start.
  std::ranges::sort(records, std::greater(), [](const Record* record) {
    return std::pair(record->created, record->meta.name.view());
  });
  return records;
}

Finding Suspended(const Record& object) {
  return {.problem = "suspended",
          .reason = "it is suspended",
          .next_step = "Find out who or which queue suspended it. To let it run:",
          .command = Kubectl("patch", object) + R"( -p '{"spec":{"suspend":false}}')"};
}

}  // namespace

std::optional<Finding> Judge::OfFailedJob(const Record& record, JsonView json,
                                          const Records& ended) {
  JsonView failure = ConditionOf(json, "Failed");
  if (!Is(failure, "True")) failure = ConditionOf(json, "FailureTarget");
  if (!Is(failure, "True")) return std::nullopt;
  const std::string_view reason = failure["reason"].String();
  if (reason == "DeadlineExceeded") {
    return Because(
        record, "has failed (DeadlineExceeded)",
        {.problem = "deadline",
         .reason = StrCat("it ran for longer than its activeDeadlineSeconds of ",
                          Number(json["spec"]["activeDeadlineSeconds"])),
         .next_step = "It will not run again. Make a new Job, with more time if it needs that."});
  }
  // A failure policy names the pod, and those that ended later were only stopped.
  Records named = ended;
  std::erase_if(named, [&](const Record* pod) {
    return !failure["message"].String().contains(pod->meta.key().ToString() + ' ');
  });
  if (std::optional<Finding> pod = Worst(named.empty() ? ended : named)) {
    return Because(record, StrCat("has failed (", reason, ')'), std::move(*pod));
  }
  return Because(record, "has failed",
                 {.problem = "failed",
                  .reason = StrCat("its controller gave up (", Said(failure), ')'),
                  .next_step = "It will not run again. With restartPolicy Never, a new Job keeps "
                               "its failed pods and their logs.",
                  .remark = "No failed pod is left to tell its exit code."});
}

Finding Judge::OfJob(const Record& record, JsonView json) {
  constexpr const char* kWaits = "is waiting";
  const api::Ptr<api::Job> typed = record.As<api::Job>();
  if (!typed) return Missing(kinds::kJobs, record.meta.key(), Failed("malformed"), "");
  if (typed->status.Holding("Complete") != nullptr)
    return Fine(record, "has completed", "its conditions");
  job::Pods pods;
  Records unfinished;
  Records ended;
  Time changed = record.created;
  for (const Record* each : NewestFirst(cluster_.OwnedBy(kinds::kPods, record))) {
    pods.push_back(each->pod);
    (each->finished() ? ended : unfinished).push_back(each);
    changed = std::max(changed, each->finished() ? job::EndOf(*each->pod) : each->created);
  }
  std::ranges::stable_sort(ended, std::greater(),
                           [](const Record* each) { return job::EndOf(*each->pod); });
  if (std::optional<Finding> failure = OfFailedJob(record, json, ended)) return std::move(*failure);
  if (typed->suspend) return Because(record, kWaits, Suspended(record));
  if (std::optional<Finding> pod = Worst(unfinished))
    return Because(record, kWaits, std::move(*pod));
  if (typed->foreign()) {
    return Because(record, "is not run by the Job controller",
                   {.health = Health::kLimited,
                    .problem = "managed-elsewhere",
                    .reason = StrCat("it is left to ", typed->managed_by, " (spec.managedBy)"),
                    .next_step = "Ask that controller, which was not checked."});
  }
  const job::Plan plan = job::PlanPass(*typed, pods, BackoffAfter(ended), now_);
  std::optional<Finding> failed_pod = Worst(ended);
  const auto judge = [&]() -> Finding {
    if (!plan.create.empty()) {
      const Warning* refusal = cluster_.LastWarning(record, {"FailedCreate"});
      return Because(record, kWaits,
                     refusal != nullptr && refusal->time >= changed
                         ? OfRefusal(record, "pods", refusal->message)
                         : AwaitsController("Job", "create a pod", changed));
    }
    if (!plan.active.empty() && !plan.verdict) {
      return Fine(record,
                  StrCat("is running (", Count(plan.active.size(), "active pod"), ", ",
                         plan.successes, " succeeded, ", plan.failures, " failed)"),
                  "its conditions and that its pods run, but not whether they make progress");
    }
    if (typed->parallelism == 0 && !plan.verdict) {
      return Because(record, kWaits,
                     {.problem = "suspended",
                      .reason = "its parallelism is 0",
                      .next_step = "To let it run:",
                      .command = Kubectl("patch", record) + R"( -p '{"spec":{"parallelism":1}}')"});
    }
    const bool fails = plan.verdict && !plan.verdict->success;
    return Because(record, kWaits,
                   AwaitsController("Job",
                                    fails ? StrCat("mark it failed (", plan.verdict->reason, ')')
                                          : "mark it complete",
                                    changed));
  };
  if (failed_pod && plan.action == "pods_created" && plan.create.empty() && plan.active.empty()) {
    Finding finding = Because(record, "is waiting out its back-off", std::move(*failed_pod));
    finding.remark = StrCat("It tries again within ", Rough(plan.revisit.value_or(now_) - now_),
                            ". Its backoffLimit is ", typed->backoff_limit, ", and ", plan.failures,
                            " failed so far.");
    return finding;
  }
  Finding finding = judge();
  if (failed_pod) finding.remark = StrCat("Earlier, ", failed_pod->Root(record.meta.ns), '.');
  return finding;
}

Finding Judge::OfCronJob(const Record& record, JsonView /*json*/) {
  const api::Ptr<api::CronJob> cron_job = record.As<api::CronJob>();
  if (!cron_job) return Missing(kinds::kCronJobs, record.meta.key(), Failed("malformed"), "");
  constexpr const char* kIdle = "starts no Jobs";
  if (cron_job->suspend) return Because(record, kIdle, Suspended(record));
  cronjob::Events complaints;
  const std::optional<cronjob::Schedule> schedule = cronjob::ScheduleOf(*cron_job, {}, complaints);
  const cronjob::Starts starts =
      schedule ? cronjob::FindStarts(*cron_job, *schedule, now_) : cronjob::Starts();
  if (!starts.valid) {
    return Because(
        record, kIdle,
        {.problem = "schedule",
         .reason =
             schedule || complaints.empty()
                 ? StrCat("its schedule \"", cron_job->schedule, "\" names no date that ever comes")
                 : StrCat("of an error (", Excerpt(complaints.back().message), ')'),
         .next_step = "Correct its schedule or time zone:",
         .command = Kubectl("edit", record)});
  }
  api::CronJob patient = *cron_job;
  patient.deadline_seconds.reset();
  const std::optional<cronjob::Second> missed = cronjob::FindStarts(patient, *schedule, now_).due;
  const Records jobs = NewestFirst(cluster_.OwnedBy(kinds::kJobs, record));
  const auto running =
      std::ranges::find_if(jobs, [](const Record* each) { return !HasEnded(*each); });

  const auto judge = [&]() -> Finding {
    if (!missed) {
      if (jobs.empty()) return Fine(record, "is waiting for its next start", "its schedule");
      Finding last = Of(*jobs.front());
      if (last.troubled())
        return Because(record, "has trouble with its latest run", std::move(last));
      return Fine(record,
                  StrCat("is on schedule, and its latest Job ", jobs.front()->meta.name, ' ',
                         last.chain[0].phrase),
                  "its schedule and its latest Job");
    }
    const std::string skipped = "has skipped its start of " + schedule->zone.Format(*missed);
    if (running != jobs.end() && cron_job->concurrency_policy == "Forbid") {
      Finding earlier = Of(**running);
      if (!earlier.troubled()) {
        earlier = Because(**running, "is still running, for " + Rough(now_ - (*running)->created),
                          {.problem = "overlap",
                           .next_step = "Wait for that Job, or find out why it takes so long in:",
                           .command = Kubectl("logs", **running)});
      }
      Finding finding = Because(record, skipped, std::move(earlier));
      finding.remark = "Its concurrencyPolicy Forbid allows one Job at a time.";
      return finding;
    }
    if (const Warning* refusal = cluster_.LastWarning(record, {"FailedCreate"});
        refusal != nullptr && refusal->time >= *missed) {
      return Because(record, skipped, OfRefusal(record, "Jobs", refusal->message));
    }
    if (!starts.due) {
      return Because(
          record, skipped,
          {.problem = "missed-deadline",
           .reason = StrCat("no Job was made within its startingDeadlineSeconds of ",
                            cron_job->deadline_seconds.value_or(0)),
           .next_step =
               "Check that the CronJob controller ran then, or lengthen that deadline. See:",
           .command = Kubectl("describe", record)});
    }
    // The first start that it missed tells for how long.
    const Time last = cron_job->status.last_schedule_time.value_or(cron_job->creation_time);
    const auto first = schedule->Next(std::chrono::floor<std::chrono::seconds>(last));
    return Because(record, "is late for its start of " + schedule->zone.Format(*starts.due),
                   AwaitsController("CronJob", "create the Job", first.value_or(*starts.due)));
  };
  Finding finding = judge();
  if (starts.ahead) {
    const bool zoned = cron_job->time_zone || cron_job->schedule.view().contains("TZ=") ||
                       cron_job->schedule.view().starts_with("@every");
    finding.remark +=
        StrCat(finding.remark.empty() ? "" : " ", "Its next start is at ",
               schedule->zone.Format(*starts.ahead), ", in ", Rough(*starts.ahead - now_),
               zoned ? "." : ", if the controller's clock is on UTC.");
  }
  return finding;
}

}  // namespace skiff::explain
