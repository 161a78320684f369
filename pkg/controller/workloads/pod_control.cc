#include "pkg/controller/workloads/pod_control.h"

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/workloads/batches.h"

namespace skiff::controller::workloads {

bool PodControl::CreationFailed(const Status& outcome) {
  return !outcome.ok() && outcome.fault() != Fault::kCancelled && !IsNamespaceTerminating(outcome);
}

bool PodControl::DeletionFailed(const Status& outcome) {
  return !outcome.ok() && outcome.fault() != Fault::kCancelled && !outcome.IsConflict() &&
         !outcome.IsNotFound();
}

Result<PodPtr> PodControl::CreateAndGet(const api::ObjectMeta& owner, const Json& pod,
                                        std::string_view reason, const std::stop_token& stop) {
  const api::ObjectKey prefix{.ns = owner.ns, .name = StrCat(owner.name, '-')};
  Result<PodPtr> made =
      pods_.Record(ControlledBy(owner),
                   client::DynamicClient(client_).Create<api::Pod>(prefix, pod, reason, stop));
  if (made && *made != nullptr) {
    Tell(owner, client::kNormal, "SuccessfulCreate", StrCat("Created pod: ", (*made)->meta.name));
  } else if (CreationFailed(made.status())) {
    Tell(owner, client::kWarning, "FailedCreate", "Error creating: " + made.error().message());
  }
  return made;
}

Status PodControl::Delete(const api::ObjectMeta& owner, const api::Pod& pod,
                          std::string_view reason, const std::stop_token& stop) {
  const client::Deletion deletion{.uid = pod.meta.uid,
                                  .resource_version = pod.meta.resource_version,
                                  .reason = std::string(reason)};
  return Announce(owner, pod, pods_.Delete(pod, deletion, stop));
}

Status PodControl::DeleteAnyVersion(const api::ObjectMeta& owner, const api::Pod& pod,
                                    std::string_view reason, const std::stop_token& stop) {
  Status outcome = pods_.Delete(pod, {.uid = pod.meta.uid, .reason = std::string(reason)}, stop);
  // A conflict can also be the server's own, and only this one says that the pod is gone.
  if (!outcome.IsConflict() || !outcome.message().contains("UID in")) {
    return Announce(owner, pod, std::move(outcome));
  }
  pods_.RecordAbsence(std::make_shared<api::Pod>(pod));
  return {};
}

Status PodControl::Announce(const api::ObjectMeta& owner, const api::Pod& pod, Status outcome) {
  if (outcome.ProvesAbsent(pod.meta.name)) return {};
  if (outcome.ok() && !client_.dry_run()) {
    Tell(owner, client::kNormal, "SuccessfulDelete", StrCat("Deleted pod: ", pod.meta.name));
  } else if (DeletionFailed(outcome)) {
    Tell(owner, client::kWarning, "FailedDelete", "Error deleting: " + outcome.message());
  }
  return outcome;
}

void PodControl::Tell(const api::ObjectMeta& owner, std::string_view type, std::string_view reason,
                      std::string message) {
  events_.Record({.object = api::ReferenceTo(owners_, owner),
                  .type = type,
                  .reason = reason,
                  .message = std::move(message)});
}

}  // namespace skiff::controller::workloads
