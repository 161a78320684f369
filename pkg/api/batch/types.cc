#include "pkg/api/batch/cron_job.h"
#include "pkg/api/batch/job.h"
#include "pkg/api/codec_templates.h"

namespace skiff::api {

template const ObjectType& TypeOf<CronJob>();
template const ObjectType& TypeOf<Job>();

template Json ToJson(const StatusUpdate<CronJob>&);
template Json ToJson(const StatusUpdate<Job>&);

}  // namespace skiff::api
