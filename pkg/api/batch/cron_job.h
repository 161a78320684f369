#pragma once

#include "pkg/api/workload.h"

namespace skiff::api {

struct CronJobStatus {
  std::vector<ObjectReference> active;
  std::optional<Time> last_schedule_time;
  std::optional<Time> last_successful_time;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "active", status.active);
    f.Field(4, "lastScheduleTime", status.last_schedule_time);
    f.Field(5, "lastSuccessfulTime", status.last_successful_time);
  }
  bool operator==(const CronJobStatus&) const = default;
};

// Without its template, so only the status can be written back: see StatusUpdate.
struct CronJob : WholeObject {
  static inline const Resource kResource{
      .group = "batch", .version = "v1", .plural = "cronjobs", .kind = "CronJob"};

  std::int64_t generation = 0;
  Time creation_time;
  Symbol schedule;
  std::optional<Symbol> time_zone;
  std::optional<std::int64_t> deadline_seconds;
  Symbol concurrency_policy;
  std::optional<std::int32_t> successes_kept;
  std::optional<std::int32_t> failures_kept;
  bool suspend = false;
  CronJobStatus status;

  static void Describe(auto& f, auto& cron_job) {
    Workload::DescribeMetadata(f, cron_job);
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "schedule", cron_job.schedule);
      spec.Field(2, "startingDeadlineSeconds", cron_job.deadline_seconds);
      spec.Field(3, "concurrencyPolicy", cron_job.concurrency_policy);
      spec.Field(4, "suspend", cron_job.suspend);
      spec.Field(6, "successfulJobsHistoryLimit", cron_job.successes_kept);
      spec.Field(7, "failedJobsHistoryLimit", cron_job.failures_kept);
      spec.Field(8, "timeZone", cron_job.time_zone);
    });
    f.Field(3, "status", cron_job.status);
  }
  bool operator==(const CronJob&) const = default;
};

}  // namespace skiff::api
