#pragma once

// The decisions for one CronJob.

#include <optional>
#include <string>
#include <vector>

#include "pkg/api/batch/cron_job.h"
#include "pkg/api/batch/job.h"
#include "pkg/base/json_value.h"
#include "pkg/client/event_recorder.h"
#include "pkg/controller/workloads/cronjob/schedule.h"

namespace skiff::controller::cronjob {

using JobPtr = api::Ptr<api::Job>;
using Jobs = std::vector<JobPtr>;
using Events = std::vector<client::Event>;  // Without their object, which is the CronJob.

struct Starts {
  std::optional<Second> due;    // At most one is: earlier ones are dropped.
  std::optional<Second> ahead;  // The first after now.
  bool valid = false;           // The schedule has a start within its horizon.
  bool missed_many = false;
};

// Takes the same few steps however long ago the last start was.
Starts FindStarts(const api::CronJob& cron_job, const Schedule& schedule, Time now);

// Nothing where it is suspended, or, with a warning, where its zone or schedule cannot be used.
std::optional<Schedule> ScheduleOf(const api::CronJob& cron_job, Zone own_zone, Events& events);

struct Plan {
  // After following the Jobs, and before any start.
  api::CronJobStatus status;
  // These tell of that status, and wait until it is stored.
  Events news;
  Events remarks;
  // A remark names an unexpected Job, which an outdated CronJob would do wrongly.
  bool accuses = false;

  std::optional<Second> start;
  bool replaces = false;  // The Jobs of `status.active` must go before the start.
  std::optional<Second> ahead;
  Jobs expired;  // Beyond the limits of the history.
};

struct Sighting {
  Jobs own;
  // What live reads gave for the entries of `status.active` that are not among `own`.
  Jobs others;
  // A start that has had its Job, and which no stored status has yet.
  std::optional<Second> made;
};

Plan PlanPass(const api::CronJob& cron_job, const Sighting& seen, Zone own_zone, Time now);

// The only lock against a second Job for one start.
std::string JobName(const api::CronJob& cron_job, Second start);

// The template's spec is copied unread.
Json JobFor(const api::CronJob& cron_job, const JsonValue& job_template, Second start);

}  // namespace skiff::controller::cronjob
