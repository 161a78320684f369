#include "pkg/controller/workloads/cronjob/plan.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "pkg/api/codec.h"
#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::cronjob {
namespace {

using client::kNormal;
using client::kWarning;

constexpr std::string_view kStartAnnotation = "batch.kubernetes.io/cronjob-scheduled-timestamp";
constexpr std::int64_t kManyStarts = 100;

Second Whole(Time time) { return std::chrono::floor<std::chrono::seconds>(time); }

// The latest start in (after, now], by bisection.
std::optional<Second> LatestStart(const Schedule& schedule, Second after, Second now) {
  std::optional<Second> latest;
  for (Second until = now; after < until;) {
    const Second middle = latest ? after + (until - after) / 2 : after;
    const std::optional<Second> next = schedule.Next(middle);
    if (next && *next <= until) {
      latest = after = *next;
    } else {
      until = middle;
    }
  }
  return latest;
}

// The start that the controller made this Job for, if it did.
std::optional<Second> StartOf(const api::CronJob& cron_job, const api::Job& job) {
  const std::optional<Time> start = ParseTime(job.annotations.Get(kStartAnnotation));
  if (!start || job.meta.name != JobName(cron_job, Whole(*start))) return std::nullopt;
  return Whole(*start);
}

void FollowJobs(const api::CronJob& cron_job, const Sighting& seen, Time now, Plan& plan) {
  api::CronJobStatus& status = plan.status;
  std::unordered_map<Symbol, const api::Job*> by_uid;
  for (const Jobs* jobs : {&seen.own, &seen.others}) {
    for (const JobPtr& job : *jobs) by_uid.emplace(job->meta.uid, job.get());
  }
  std::unordered_set<Symbol> listed;
  std::erase_if(status.active, [&](const api::ObjectReference& entry) {
    listed.insert(entry.uid);
    const api::Job* job = by_uid[entry.uid];
    if (job == nullptr) {
      plan.news.push_back(
          {{}, kNormal, "MissingJob", StrCat("Active job went missing: ", entry.name)});
    } else if (const api::JobCondition* ending = job->status.ending()) {
      plan.news.push_back(
          {{},
           kNormal,
           "SawCompletedJob",
           StrCat("Saw completed job: ", entry.name, ", condition: ", ending->type)});
    }
    return job == nullptr || job->finished();
  });

  const auto raise = [](std::optional<Time>& latest, std::optional<Time> time) {
    if (time > latest) latest = time;
  };
  raise(status.last_schedule_time, seen.made);
  for (const JobPtr& job : seen.own) {
    if (job->status.Holding("Complete") != nullptr) {
      raise(status.last_successful_time, job->status.completion_time);
    }
    const std::optional<Time> start = StartOf(cron_job, *job);
    const bool unrecorded = start > cron_job.status.last_schedule_time && *start <= now;
    if (unrecorded) raise(status.last_schedule_time, start);
    if (job->finished() || listed.contains(job->meta.uid)) continue;
    if (unrecorded) {
      status.active.push_back(api::ReferenceTo(api::Job::kResource, job->meta));
    } else if (!job->meta.terminating()) {
      plan.accuses = true;
      plan.remarks.push_back(
          {{},
           kWarning,
           "UnexpectedJob",
           StrCat("Saw a job that the controller did not create or forgot: ", job->meta.name)});
    }
  }
}

void ExpireHistory(const Jobs& jobs, std::string_view ending, std::optional<std::int32_t> kept,
                   Jobs& expired) {
  if (!kept || *kept < 0) return;
  Jobs history;
  for (const JobPtr& job : jobs) {
    if (job->finished() && job->status.ending()->type == ending) history.push_back(job);
  }
  std::ranges::sort(history, {}, [](const JobPtr& job) {
    return std::tuple(job->status.start_time.value_or(Time::max()), job->meta.name.view());
  });
  history.resize(history.size() - std::min(history.size(), static_cast<size_t>(*kept)));
  for (const JobPtr& job : history) {
    if (!job->meta.terminating()) expired.push_back(job);
  }
}

std::optional<Zone> ZoneOf(const api::CronJob& cron_job, Zone own_zone, Events& events) {
  if (!cron_job.time_zone) return own_zone;
  const Symbol& name = *cron_job.time_zone;
  const std::optional<Zone> zone = Zone::Named(name);
  if (!zone) {
    events.push_back({{},
                      kWarning,
                      "UnknownTimeZone",
                      StrCat("invalid timeZone: \"", name, "\": unknown time zone ", name)});
  }
  return zone;
}

}  // namespace

Starts FindStarts(const api::CronJob& cron_job, const Schedule& schedule, Time exact_now) {
  const Second now = Whole(exact_now);
  const Second last = Whole(cron_job.status.last_schedule_time.value_or(cron_job.creation_time));
  Second base = last;
  if (cron_job.deadline_seconds && *cron_job.deadline_seconds < (now - last).count()) {
    base = now - std::chrono::seconds(std::max<std::int64_t>(*cron_job.deadline_seconds, 0));
  }

  if (schedule.every) {
    const std::int64_t passed = std::max(now - last, 0s) / *schedule.every;
    const std::int64_t missed = passed - ((base - last) / *schedule.every);
    const Second latest = last + passed * *schedule.every;
    return {.due = missed > 0 ? std::optional(latest) : std::nullopt,
            .ahead = latest + *schedule.every,
            .valid = true,
            .missed_many = missed > kManyStarts};
  }

  const std::optional<Second> first = schedule.Next(base);
  if (!first || *first > now) return {.ahead = first, .valid = first.has_value()};
  const std::optional<Second> second = schedule.Next(*first);
  if (!second || *second > now) return {.due = first, .ahead = second, .valid = true};
  // The reference looks back only two of the first gaps, and a change of manager must not start
  // what it has passed over.
  const std::chrono::seconds gap = *second - *first;
  const std::int64_t missed = ((now - *first) / gap) + 1;
  const std::optional<Second> due = LatestStart(schedule, *first + (missed - 2) * gap, now);
  return {.due = due,
          .ahead = schedule.Next(now),
          .valid = true,
          .missed_many = due && missed > kManyStarts};
}

std::optional<Schedule> ScheduleOf(const api::CronJob& cron_job, Zone own_zone, Events& events) {
  const std::optional<Zone> zone = ZoneOf(cron_job, own_zone, events);
  if (!zone || cron_job.suspend) return std::nullopt;
  const std::string_view text = cron_job.schedule;
  if (text.contains("TZ")) {
    events.push_back(
        {{},
         kWarning,
         "UnsupportedSchedule",
         StrCat("CRON_TZ or TZ used in schedule \"", text, "\" is not officially supported, see ",
                "https://kubernetes.io/docs/concepts/workloads/controllers/cron-jobs/",
                " for more details")});
  }
  const Result<Schedule> schedule = Schedule::Parse(text, *zone);
  if (schedule) return *schedule;
  events.push_back({{},
                    kWarning,
                    "UnparseableSchedule",
                    StrCat("unparseable schedule: \"", text, "\" : ", schedule.error().message())});
  return std::nullopt;
}

Plan PlanPass(const api::CronJob& cron_job, const Sighting& seen, Zone own_zone, Time now) {
  Plan plan{.status = cron_job.status};
  FollowJobs(cron_job, seen, now, plan);
  ExpireHistory(seen.own, "Complete", cron_job.successes_kept, plan.expired);
  ExpireHistory(seen.own, "Failed", cron_job.failures_kept, plan.expired);
  if (cron_job.meta.terminating()) return plan;
  const std::optional<Schedule> schedule = ScheduleOf(cron_job, own_zone, plan.remarks);
  if (!schedule) return plan;

  api::CronJob followed = cron_job;
  followed.status.last_schedule_time = plan.status.last_schedule_time;
  const Starts starts = FindStarts(followed, *schedule, now);
  plan.ahead = starts.ahead;
  if (!starts.valid) {
    plan.remarks.push_back(
        {{},
         kWarning,
         "InvalidSchedule",
         StrCat("invalid schedule: ", cron_job.schedule,
                " : time difference between two schedules is less than 1 second")});
  }
  if (starts.missed_many) {
    plan.remarks.push_back({{},
                            kWarning,
                            "TooManyMissedTimes",
                            "too many missed start times. Set or decrease "
                            ".spec.startingDeadlineSeconds or check clock skew"});
  }
  const std::vector<api::ObjectReference>& active = plan.status.active;
  if (!starts.due || std::ranges::contains(active, Symbol(JobName(cron_job, *starts.due)),
                                           &api::ObjectReference::name)) {
    return plan;
  }
  if (!active.empty() && cron_job.concurrency_policy == "Forbid") {
    plan.remarks.push_back(
        {{},
         kNormal,
         "JobAlreadyActive",
         "Not starting job because prior execution is running and concurrency policy is Forbid"});
    return plan;
  }
  plan.start = starts.due;
  plan.replaces = cron_job.concurrency_policy == "Replace";
  return plan;
}

std::string JobName(const api::CronJob& cron_job, Second start) {
  return StrCat(cron_job.meta.name, '-',
                std::chrono::floor<std::chrono::minutes>(start).time_since_epoch().count());
}

Json JobFor(const api::CronJob& cron_job, const JsonValue& job_template, Second start) {
  const Json owner = api::ToJson(ControllerReference(api::CronJob::kResource, cron_job.meta));
  JsonValue metadata =
      Json::Object({{"name", JobName(cron_job, start)}, {"ownerReferences", Json::Array({owner})}});
  for (const std::string_view key : {"labels", "annotations"}) {
    const JsonValue& map = job_template["metadata"][key];
    if (!map.IsNull()) metadata.Set(key, map);
  }
  const Zone zone = Zone::Named(cron_job.time_zone.value_or(Symbol())).value_or(Zone());
  metadata.Edit("annotations").Set(kStartAnnotation, Json(zone.Format(start)));
  return Json::Object({{"apiVersion", "batch/v1"},
                       {"kind", "Job"},
                       {"metadata", metadata.ToJson()},
                       {"spec", job_template["spec"].ToJson()}});
}

}  // namespace skiff::controller::cronjob
