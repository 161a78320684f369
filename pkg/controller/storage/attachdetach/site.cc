#include "pkg/controller/storage/attachdetach/site.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/storage/live.h"
#include "pkg/controller/storage/operation_buckets.h"

namespace skiff::controller::attachdetach {

void Subject::RevisitAt(Instant time) {
  const Duration delay = std::max<Duration>(time - tools.clock.Now(), 1ms);
  revisit = std::min(revisit.value_or(delay), delay);
}

Site::Site(Subject& subject, Symbol node_name, Place& memory)
    : name(std::move(node_name)),
      place(memory),
      node(subject.tools.view.nodes().Find({.name = name})),
      subject_(subject),
      tools_(subject.tools),
      view_(subject.tools.view),
      disk_(subject.disk) {
  place.was_listed = place.was_listed || IsListed();
  if (!disk_.is_csi() || !place.attachment_name.empty()) return;
  place.attachment_name = disk_.AttachmentName(name);
  view_.Link(place.attachment_name, disk_.name());
}

// Without an attachment to say so, a disk stays on a node that is gone until it is detached.
bool Site::IsListed() const {
  return node ? Lists(*node, disk_.name()) : !disk_.is_csi() && place.was_listed;
}

bool Site::IsInUse() const {
  if (node) return std::ranges::contains(node->volumes_in_use, disk_.name());
  return place.was_in_use_uncached || view_.WasInUse(name, disk_.name());
}

bool Site::IsMountable() const {
  return IsListed() && (!disk_.is_csi() || PlanWanted(attachment.get(), true) == Step::kNone);
}

bool Site::MayBeMounted() const { return IsListed() || (place.was_listed && IsInUse()); }

void Site::StopAwaitingIfCached() {
  if (place.awaited_uid.empty()) return;
  const api::Ptr<Attachment> cached = view_.attachments().cache().Find(attachment_key());
  if (cached && cached->meta.uid == place.awaited_uid) place.awaited_uid = {};
}

Status Site::Refresh() {
  // In this order, so that one which the cache shows in between is not taken for absent.
  StopAwaitingIfCached();
  attachment = view_.attachments().Find(attachment_key());

  Status status;
  if (!place.deleting_uid.empty()) status = Delete(Symbol(place.deleting_uid));
  const bool lost_sight =
      !place.awaited_uid.empty() && (!attachment || attachment->meta.uid != place.awaited_uid);
  if (status.ok() && (place.attachment_in_doubt || lost_sight)) status = ReadAttachment();
  if (status.ok() && place.list_in_doubt) status = ReadNode();
  if (status.ok()) FollowOperation();
  unknown = !status.ok();
  return status;
}

Status Site::ReadAttachment() {
  const auto live = storage::ReadLive(view_.attachments(), attachment_key(), subject_.stop);
  if (!live) return live.error();
  attachment = *live;
  place.awaited_uid = attachment ? attachment->meta.uid : Symbol();
  place.attachment_in_doubt = false;
  return {};
}

Status Site::ReadNode() {
  const auto live = storage::ReadLive(view_.nodes(), {.name = name}, subject_.stop);
  if (!live) return live.error();
  if (node) place.was_listed = place.list_in_doubt || MayBeMounted();
  node = *live;
  place.list_in_doubt = false;
  return {};
}

Status Site::Create(const Symbol& volume_name) {
  const Json spec =
      Json::Object({{"attacher", disk_.driver()},
                    {"nodeName", name},
                    {"source", Json::Object({{"persistentVolumeName", volume_name}})}});
  const Json body = Json::Object({{"apiVersion", Attachment::kResource.ApiVersion()},
                                  {"kind", Attachment::kResource.kind},
                                  {"metadata", Json::Object({{"name", place.attachment_name}})},
                                  {"spec", spec}});
  const std::string reason = StrCat("a pod on ", name, " needs ", volume_name);
  const client::DynamicClient client(tools_.client);
  BeginOperation(false);
  const auto created = view_.attachments().Record(
      client.Create<Attachment>(attachment_key(), body, reason, subject_.stop));
  place.pending_since.reset();
  if (!created) {
    place.attachment_in_doubt = true;
    if (!created.error().IsConflict()) EndOperation(false);
    return created.error();
  }
  attachment = *created;
  unknown = !attachment;  // A dry run gives it to one node too.
  if (attachment) place.awaited_uid = attachment->meta.uid;
  return {};
}

Status Site::Delete(const Symbol& uid) {
  const api::ObjectKey key = attachment_key();
  const client::Deletion deletion{.uid = uid,
                                  .reason = StrCat("no pod on ", name, " needs ", disk_.name())};
  const api::Ptr<Attachment> known =
      attachment && attachment->meta.uid == uid ? attachment : nullptr;
  BeginOperation(true);
  Status status = known ? view_.attachments().Delete(*known, deletion, subject_.stop)
                        : tools_.client.Delete(Attachment::kResource, key, deletion, subject_.stop);
  const bool gone = status.IsConflict() || status.ProvesAbsent(key.name);
  if (!status.ok() && !gone) {
    EndOperation(false);
    if (LeavesDoubt(status)) place.deleting_uid = uid;
    // Until the outcome is known, it must not be taken for one that has failed to attach.
    unknown = true;
    return status;
  }
  place.deleting_uid = {};
  if (gone && known) view_.attachments().RecordAbsence(known);
  attachment = view_.attachments().Find(key);
  if (!status.IsConflict()) return {};
  // Another has its name.
  place.attachment_in_doubt = true;
  subject_.RevisitAt(tools_.clock.Now());
  return {};
}

Status Site::PatchList(bool listed) {
  const client::Patch patch{
      .subresource = "status",
      .body = ListPatch(*node, disk_.name(), listed),
      .reason = StrCat(disk_.name(), listed ? " is attached" : " must not be mounted")};
  const auto stored = view_.nodes().Record(
      tools_.client.SendPatch<api::Node>({.name = name}, patch, subject_.stop));
  if (stored && *stored) node = *stored;
  // The next pass then reads the node.
  if (LeavesDoubt(stored.status()) || stored.status().IsNotFound()) place.list_in_doubt = true;
  return stored.status();
}

bool Site::Conclude() {
  if (node) {
    place.was_listed = MayBeMounted() || (place.list_in_doubt && place.was_listed);
    const api::Ptr<api::Node> cached = view_.nodes().cache().Find({.name = name});
    place.was_in_use_uncached =
        IsInUse() && (!cached || cached->volumes_in_use != node->volumes_in_use);
  }
  place.pods = static_cast<int>(wants.size());
  place.present = attachment || IsListed();
  StopAwaitingIfCached();
  // It may come and go without an event.
  if (!place.awaited_uid.empty()) subject_.RevisitAt(tools_.clock.Now() + kRecordPatience);
  if (place.pods > 0 || attachment || MayBeMounted() || unknown || place.attachment_in_doubt ||
      place.list_in_doubt) {
    return true;
  }
  FollowOperation();
  view_.Link(place.attachment_name, {});
  return false;
}

void Site::BeginOperation(bool detaches) {
  if (tools_.client.dry_run()) return;
  place.operation_since = tools_.clock.Now();
  place.operation_detaches = detaches;
}

void Site::FollowOperation() {
  if (!place.operation_since) return;
  const Instant deadline = *place.operation_since + kAttacherPatience;
  if (!attachment) return EndOperation(place.operation_detaches);
  if (!place.operation_detaches && attachment->attached) return EndOperation(true);
  const bool failed = place.operation_detaches ? attachment->has_detach_error
                                               : attachment->attach_error.has_value();
  if (failed || tools_.clock.Now() >= deadline) return EndOperation(false);
  subject_.RevisitAt(deadline);
}

void Site::EndOperation(bool succeeded) {
  const std::optional<Instant> since = std::exchange(place.operation_since, std::nullopt);
  if (!since) return;
  const bool migrated = !subject_.volumes.empty() && subject_.volumes.front()->source != "csi";
  tools_.metrics
      .GetHistogram(
          {.name = "storage_operation_duration_seconds",
           .help = "How long a disk took to be attached or detached."},
          storage::OperationBuckets(),
          {{"operation_name", place.operation_detaches ? "volume_detach" : "volume_attach"},
           {"status", succeeded ? "success" : "fail-unknown"},
           {"volume_plugin", disk_.Plugin()},
           {"migrated", migrated ? "true" : "false"}})
      .Observe(ToSeconds(tools_.clock.Now() - *since));
}

}  // namespace skiff::controller::attachdetach
