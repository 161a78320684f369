#include "pkg/controller/workloads/job/tracking.h"

namespace skiff::controller::job {
namespace {

// A Job that comes and goes between two lists never reaches the cache, and so wakes nobody.
constexpr Duration kUncachedJobPause = 30s;

bool IsJob(const api::OwnerReference& owner) {
  return owner.kind == "Job" && owner.api_version == "batch/v1";
}

// A Job that is being deleted releases no pod, and in the foreground would wait for it for ever.
bool HasDropped(const api::Job& job, const api::Pod& pod) {
  return !job.foreign() &&
         (job.finished() || (job.meta.terminating() && !job.selector.Matches(pod.labels)));
}

bool MetANamesake(const Status& status) {
  return (status.code() == 422 && status.message().contains("metadata.uid")) ||
         (status.IsConflict() && status.message().contains("UID in"));
}

// The server deletes such a pod in the write that takes its last finalizer, and answers with the
// version from before, in which the cache will never show the change.
bool WentWithItsFinalizer(const api::Pod& pod) {
  return pod.meta.terminating() && pod.meta.finalizers.empty() &&
         pod.deletion_grace_seconds.value_or(0) == 0;
}

}  // namespace

Result<PodPtr> LetGo(Jobs& jobs, const PodPtr& pod, Precondition precondition,
                     std::string_view reason, const std::stop_token& stop) {
  Json metadata = Json::Object(
      {{"uid", pod->meta.uid}, {"$deleteFromPrimitiveList/finalizers", Json::Array({kFinalizer})}});
  if (precondition == Precondition::kVersion) {
    metadata.Set("resourceVersion", pod->meta.resource_version);
  }
  Result<PodPtr> stored =
      jobs.client().SendPatch<api::Pod>(pod->meta.key(),
                                        {.type = client::PatchType::kStrategic,
                                         .body = Json::Object({{"metadata", metadata}}),
                                         .reason = std::string(reason)},
                                        stop);
  if (stored && *stored == nullptr) return pod;  // A dry run.
  if (stored ? WentWithItsFinalizer(**stored)
             : stored.error().ProvesAbsent(pod->meta.name) || MetANamesake(stored.error())) {
    jobs.dependents().RecordAbsence(stored ? *stored : pod);
    return PodPtr();
  }
  return jobs.dependents().Record(ControllerKey(*pod), std::move(stored));
}

Orphans::Orphans(const Context& context, Jobs& jobs, int workers)
    : jobs_(jobs),
      by_controller_(IndexByController(jobs.dependents().cache())),
      loop_(context, {.name = "job_orphan_pod", .base_delay = 1s, .max_delay = 60s}, workers,
            std::bind_front(&Orphans::Reconcile, this)) {
  loop_.Watches(jobs_.dependents().cache(), std::bind_front(&Orphans::KeysOf, this),
                {.on_update = Changed(&api::ObjectMeta::owners, &api::ObjectMeta::finalizers,
                                      &api::ObjectMeta::deletion_time, &api::Pod::labels)});
  jobs_.owners().cache().AddHandler([this](const api::Job* before, const api::Job* after) {
    if (after == nullptr && loop_.queue().IsOpen()) OnDeleted(*before);
  });
}

void Orphans::QueuePodsOf(const api::Job& job) {
  for (const PodPtr& pod : by_controller_.Lookup(ControlledBy(job.meta))) {
    if (IsTracked(*pod) && HasDropped(job, *pod)) loop_.queue().Add(pod->meta.key());
  }
}

void Orphans::OnDeleted(const api::Job& job) {
  {
    const MutexLock lock(mutex_);
    gone_.Put(job.meta.uid, true);
  }
  for (const PodPtr& pod : by_controller_.Lookup(ControlledBy(job.meta))) {
    if (IsTracked(*pod)) loop_.queue().Add(pod->meta.key());
  }
}

ControlLoop::Keys Orphans::KeysOf(const api::Pod& pod) const {
  const api::OwnerReference* owner = ControllerOf(pod.meta);
  if (!IsTracked(pod) || (owner != nullptr && !IsJob(*owner))) return {};
  const api::Ptr<api::Job> job = FindController(jobs_.owners().cache(), pod.meta);
  if (job && !HasDropped(*job, pod)) return {};
  return {pod.meta.key()};
}

workqueue::Outcome Orphans::Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
  const PodPtr pod = jobs_.dependents().Find(key);
  if (!pod || KeysOf(*pod).empty()) return workqueue::Settled{};
  if (const api::OwnerReference* owner = ControllerOf(pod->meta)) {
    const Result<api::Ptr<api::Job>> job = FindJob(key.ns, *owner, stop);
    if (!job) return workqueue::Retry{.cause = job.error()};
    if (*job && !HasDropped(**job, *pod)) return workqueue::Revisit{kUncachedJobPause};
  }
  const Status status =
      LetGo(jobs_, pod, Precondition::kVersion, "no Job will count it", stop).status();
  return status.IsConflict() ? workqueue::Retry{} : workqueue::SettledIfOk(status);
}

Result<api::Ptr<api::Job>> Orphans::FindJob(const Symbol& ns, const api::OwnerReference& owner,
                                            const std::stop_token& stop) {
  const api::ObjectKey key{.ns = ns, .name = owner.name};
  api::Ptr<api::Job> job = jobs_.owners().Find(key);
  if (job && job->meta.uid == owner.uid) return job;
  MutexLock lock(mutex_);
  if (gone_.Find(owner.uid) != nullptr) return api::Ptr<api::Job>();
  lock.Unlock();
  Result<api::Ptr<api::Job>> live = jobs_.owners().Get(key, stop);
  if (live ? (*live)->meta.uid == owner.uid : !live.error().ProvesAbsent(key.name)) return live;
  lock.Lock();
  gone_.Put(owner.uid, true);
  return api::Ptr<api::Job>();
}

}  // namespace skiff::controller::job
