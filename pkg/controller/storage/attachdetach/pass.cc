#include "pkg/controller/storage/attachdetach/pass.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/storage/live.h"
#include "pkg/controller/storage/operation_buckets.h"

namespace skiff::controller::attachdetach {
namespace {

bool IsOlder(const api::Pod& a, const api::Pod& b) {
  return std::pair(a.creation_time, a.meta.key()) < std::pair(b.creation_time, b.meta.key());
}

}  // namespace

Pass::Pass(const Tools& tools, Disk disk, Places& places, std::stop_token stop)
    : tools_(tools),
      view_(tools.view),
      disk_(std::move(disk)),
      places_(places),
      stop_(std::move(stop)),
      volumes_(view_.VolumesOf(disk_)) {}

Status Pass::Run() {
  for (const auto& [node, place] : places_) SiteOn(node);
  for (const Symbol& node : view_.NodesWith(disk_, volumes_)) SiteOn(node);
  if (!disk_.is_csi() || view_.NeedsAttaching(disk_.driver())) FindWants();

  Status result;
  const auto note = [&](const Status& status) {
    if (result.ok()) result = status;
  };
  for (auto& [name, site] : sites_) {
    const Status status = Refresh(site);
    site.unknown = !status.ok();
    note(status);
  }
  std::vector<Site*> wanted;
  for (auto& [name, site] : sites_) {
    Place& place = *site.place;
    if (site.wants.empty()) {
      place.failure = {};
      place.pending_since.reset();
      place.reported_blocked = false;
      if (!site.unknown) note(Detach(site));
    } else {
      place.ever_wanted = true;
      place.unwanted_since.reset();
      if (!site.unknown) wanted.push_back(&site);
    }
  }
  std::ranges::sort(wanted, [](const Site* a, const Site* b) {
    return IsOlder(*a->wants.front().pod, *b->wants.front().pod);
  });
  for (Site* site : wanted) note(Attach(*site));
  Conclude();
  return result;
}

Pass::Site& Pass::SiteOn(const Symbol& node) {
  Site& site = sites_[node];
  if (site.place != nullptr) return site;
  site.name = node;
  site.place = &places_[node];
  site.node = view_.nodes().Find({.name = node});
  if (disk_.is_csi() && site.place->attachment_name.empty()) {
    site.place->attachment_name = disk_.AttachmentName(node);
    view_.Link(site.place->attachment_name, disk_.name());
  }
  return site;
}

void Pass::FindWants() {
  std::vector<api::Ptr<api::Pod>> pods = view_.PodsOf(disk_, volumes_);
  std::ranges::sort(pods, [](const auto& a, const auto& b) { return IsOlder(*a, *b); });
  for (const api::Ptr<api::Pod>& pod : pods) {
    const auto node = IsPlaced(*pod) ? view_.nodes().Find({.name = pod->node_name}) : nullptr;
    if (!node || !node->attach_managed) continue;
    for (const api::PodVolume& entry : pod->volumes) {
      const Source source = view_.SourceOf(*pod, entry);
      if (source.DiskName() != disk_.name()) continue;
      SiteOn(pod->node_name)
          .wants.push_back({.pod = pod,
                            .volume_name = source.volume ? source.volume->meta.name : entry.name,
                            .exclusive = source.IsExclusive()});
      break;
    }
  }
}

// Settles what earlier passes left in doubt.
Status Pass::Refresh(Site& site) {
  Place& place = *site.place;
  const api::ObjectKey key{.name = place.attachment_name};
  // In this order, so that one which the cache shows in between is not taken for absent.
  const api::Ptr<Attachment> cached = view_.attachments().cache().Find(key);
  site.attachment = view_.attachments().Find(key);
  if (cached && cached->meta.uid == place.awaited_uid) place.awaited_uid = {};

  Status status;
  if (!place.deleting_uid.empty()) status = Delete(site, Symbol(place.deleting_uid));
  const bool lost_sight = !place.awaited_uid.empty() &&
                          (!site.attachment || site.attachment->meta.uid != place.awaited_uid);
  if (status.ok() && (place.attachment_in_doubt || lost_sight)) status = ReadAttachment(site);
  if (status.ok() && place.list_in_doubt) status = ReadNode(site);
  if (status.ok()) FollowOperation(site);
  return status;
}

Status Pass::ReadAttachment(Site& site) {
  const auto live =
      storage::ReadLive(view_.attachments(), {.name = site.place->attachment_name}, stop_);
  if (!live) return live.error();
  site.attachment = *live;
  site.place->awaited_uid = site.attachment ? site.attachment->meta.uid : Symbol();
  site.place->attachment_in_doubt = false;
  return {};
}

Status Pass::ReadNode(Site& site) {
  const auto live = storage::ReadLive(view_.nodes(), {.name = site.name}, stop_);
  if (!live) return live.error();
  if (site.node) site.place->was_listed = site.place->list_in_doubt || IsListed(site);
  site.node = *live;
  site.place->list_in_doubt = false;
  return {};
}

// Without an attachment to say so, a disk stays on a node that is gone until it is detached.
bool Pass::IsListed(const Site& site) const {
  return site.node ? Lists(*site.node, disk_.name()) : !disk_.is_csi() && site.place->was_listed;
}

bool Pass::IsInUse(const Site& site) const {
  if (site.node) return std::ranges::contains(site.node->volumes_in_use, disk_.name());
  return site.place->was_in_use_uncached || view_.WasInUse(site.name, disk_.name());
}

bool Pass::IsKeptBy(const api::Pod& pod, const Site& site) const {
  return IsPlaced(pod) && std::ranges::any_of(pod.volumes, [&](const api::PodVolume& entry) {
           return view_.SourceOf(pod, entry).Keeps(disk_.name(), volumes_, site.attachment.get());
         });
}

Status Pass::Attach(Site& site) {
  if (!disk_.is_csi()) {
    if (IsListed(site)) return {};
    const Result<bool> allowed = MayHave(site);
    return allowed && *allowed ? List(site, true) : allowed.status();
  }
  Step step = PlanWanted(site.attachment.get(), IsListed(site));
  if (step == Step::kList || step == Step::kUnlist) {
    // The cache may show one as attached that is being detached.
    if (Status read = ReadAttachment(site); !read.ok()) return read;
    step = PlanWanted(site.attachment.get(), IsListed(site));
  }
  if (step == Step::kList || step == Step::kUnlist) {
    if (Status written = List(site, step == Step::kList); !written.ok()) return written;
  }
  if (!site.attachment) {
    const Result<bool> allowed = MayHave(site);
    if (!allowed || !*allowed) return allowed.status();
    if (Status created = Create(site); !created.ok()) return created;
  }
  if (site.attachment) ReportWaiting(site);
  return {};
}

Result<bool> Pass::MayHave(Site& site) {
  if (std::ranges::none_of(site.wants, &Want::exclusive)) return true;
  bool blocked = false;
  std::vector<api::ObjectKey> holders;
  for (const bool confirm : {false, true}) {
    for (auto& [name, other] : sites_) {
      const Result<bool> blocking = &other == &site ? false : IsBlocking(other, confirm);
      if (!blocking) return blocking.error();
      if (!*blocking) continue;
      blocked = true;
      for (const Want& want : other.wants) holders.push_back(want.pod->meta.key());
    }
    if (blocked) break;
  }
  if (blocked && !std::exchange(site.place->reported_blocked, true)) {
    for (const Want& want : site.wants) {
      Record(want, client::kWarning, "FailedAttachVolume",
             StrCat("Multi-Attach error for volume \"", want.volume_name, "\" ",
                    WhyBlocked(want.pod->meta.ns, holders)));
    }
  }
  return !blocked;
}

Result<bool> Pass::IsBlocking(Site& site, bool confirm) {
  if (site.unknown || site.place->attachment_in_doubt) return true;
  if (!disk_.is_csi()) return site.place->list_in_doubt || IsListed(site);
  if (confirm && site.attachment) {
    Status read = ReadAttachment(site);
    if (read.ok() && site.attachment && site.attachment->meta.terminating()) read = ReadNode(site);
    if (!read.ok()) return read;
  }
  if (!site.attachment) return false;
  const Time now = tools_.clock.WallNow();
  if (const std::optional<Time> deleted = site.attachment->meta.deletion_time;
      deleted && *deleted > now - kAttacherPatience) {
    RevisitAt(tools_.clock.Now() + (std::min(*deleted, now) + kAttacherPatience - now));
  }
  return Blocks(*site.attachment, site.node.get(), now);
}

Status Pass::Create(Site& site) {
  Place& place = *site.place;
  const Want& want = site.wants.front();
  const Json spec =
      Json::Object({{"attacher", disk_.driver()},
                    {"nodeName", site.name},
                    {"source", Json::Object({{"persistentVolumeName", want.volume_name}})}});
  const Json body = Json::Object({{"apiVersion", Attachment::kResource.ApiVersion()},
                                  {"kind", Attachment::kResource.kind},
                                  {"metadata", Json::Object({{"name", place.attachment_name}})},
                                  {"spec", spec}});
  BeginOperation(place, false);
  const auto created = view_.attachments().Record(
      client::DynamicClient(tools_.client)
          .Create<Attachment>({.name = place.attachment_name}, body,
                              StrCat("a pod on ", site.name, " needs ", want.volume_name), stop_));
  place.pending_since.reset();
  if (created) {
    site.attachment = *created;
    site.unknown = !site.attachment;  // A dry run gives it to one node too.
    if (site.attachment) place.awaited_uid = site.attachment->meta.uid;
    return {};
  }
  place.attachment_in_doubt = true;
  // The next pass reads the one that exists.
  if (created.error().IsConflict()) return created.error();
  EndOperation(place, false);
  if (created.error().fault() != Fault::kCancelled)
    ReportFailure(site, "kubernetes.io/csi: attacher.Attach failed: " + created.error().message());
  return created.error();
}

Status Pass::List(Site& site, bool listed) {
  {
    const MutexLock lock(view_.LockOf(site.name));
    site.node = view_.nodes().Find({.name = site.name});
    if (!site.node) return storage::Outdated({.name = site.name});
    if (IsListed(site) == listed) return {};
    if (Status status = PatchList(site, listed); !status.ok()) {
      // An older pod has asked first.
      site.unknown = true;
      return status;
    }
  }
  if (!listed) return {};
  site.unknown = tools_.client.dry_run();
  for (const Want& want : site.wants) {
    Record(want, client::kNormal, "SuccessfulAttachVolume",
           StrCat("AttachVolume.Attach succeeded for volume \"", want.volume_name, "\" "));
  }
  return {};
}

void Pass::ReportWaiting(Site& site) {
  Place& place = *site.place;
  const Instant now = tools_.clock.Now();
  const Instant since = place.pending_since.value_or(now);
  const bool pending = !site.attachment->attached && !site.attachment->meta.terminating();
  place.pending_since = pending ? std::optional(since) : std::nullopt;
  if (const auto failure = AttachFailure(disk_, *site.attachment, now - since))
    return ReportFailure(site, *failure);
  place.failure = {};
  if (pending) RevisitAt(since + kAttacherPatience);
}

Status Pass::Detach(Site& site) {
  Place& place = *site.place;
  const bool leaving = !site.attachment || site.attachment->meta.terminating();
  if (leaving && !IsListed(site)) return {};
  const auto keeps = [&](const api::Ptr<api::Pod>& pod) { return IsKeptBy(*pod, site); };
  if (std::ranges::any_of(view_.PodsOn(site.name), keeps)) {
    place.unwanted_since.reset();
    return {};
  }

  const Instant now = tools_.clock.Now();
  const Instant since = place.unwanted_since.value_or(now);
  place.unwanted_since = since;
  const bool timed_out = tools_.force_timeout && now - since >= *tools_.force_timeout;
  const auto must_wait = [&] {
    if (!IsInUse(site) || PlanForce(site.node.get(), timed_out) != Force::kNo) return false;
    if (tools_.force_timeout && !timed_out) RevisitAt(since + *tools_.force_timeout);
    return true;
  };
  if (must_wait()) return {};

  MutexLock lock(view_.LockOf(site.name));
  if (Status read = ReadNode(site); !read.ok()) return read;
  if (must_wait()) return {};
  const Force force = PlanForce(site.node.get(), timed_out);
  if (force != Force::kNo || !place.ever_wanted) {
    bool kept = false;
    Status listed = storage::VisitLive<api::Pod>(
        tools_.client, {.fields = StrCat("spec.nodeName=", site.name)},
        [&](const api::Ptr<api::Pod>& pod) { kept = kept || keeps(pod); }, stop_);
    if (!listed.ok()) return listed;
    if (kept) {
      // The cache may never show that pod.
      place.unwanted_since.reset();
      RevisitAt(now + kRecordPatience);
      return {};
    }
  }
  // From here on the kubelet cannot mount it: it waits until the disk is listed.
  if (site.node && IsListed(site)) {
    if (Status unlisted = PatchList(site, false); !unlisted.ok()) return unlisted;
  }
  place.was_listed = false;
  lock.Unlock();
  if (!leaving) {
    if (Status deleted = Delete(site, Symbol(site.attachment->meta.uid)); !deleted.ok())
      return deleted;
  }
  if (force == Force::kNo || tools_.client.dry_run()) return {};
  tools_.metrics
      .GetCounter({.name = "attach_detach_controller_attachdetach_controller_forced_detaches",
                   .help = "Disks detached without waiting for the node to unmount them."},
                  {{"reason", force == Force::kTimeout ? "timeout" : "out-of-service"}})
      .Increment();
  return {};
}

Status Pass::Delete(Site& site, const Symbol& uid) {
  Place& place = *site.place;
  const api::ObjectKey key{.name = place.attachment_name};
  const client::Deletion deletion{
      .uid = uid, .reason = StrCat("no pod on ", site.name, " needs ", disk_.name())};
  const api::Ptr<Attachment> known =
      site.attachment && site.attachment->meta.uid == uid ? site.attachment : nullptr;
  BeginOperation(place, true);
  Status status = known ? view_.attachments().Delete(*known, deletion, stop_)
                        : tools_.client.Delete(Attachment::kResource, key, deletion, stop_);
  const bool gone = status.IsConflict() || status.ProvesAbsent(key.name);
  if (!status.ok() && !gone) {
    EndOperation(place, false);
    if (LeavesDoubt(status)) place.deleting_uid = uid;
    // Until the outcome is known, it must not be taken for one that has failed to attach.
    site.unknown = true;
    return status;
  }
  place.deleting_uid = {};
  if (gone && known) view_.attachments().RecordAbsence(known);
  site.attachment = view_.attachments().Find(key);
  if (!status.IsConflict()) return {};
  // Another has its name.
  place.attachment_in_doubt = true;
  RevisitAt(tools_.clock.Now());
  return {};
}

Status Pass::PatchList(Site& site, bool listed) {
  std::vector<api::AttachedVolume> entries = site.node->volumes_attached.ToVector();
  std::erase_if(entries, [&](const auto& entry) { return entry.name == disk_.name(); });
  if (listed) entries.push_back({.name = disk_.name()});
  Json list = Json::Array();
  for (const api::AttachedVolume& entry : entries)
    list.Append(Json::Object({{"name", entry.name}, {"devicePath", entry.device_path}}));
  const client::Patch patch{
      .subresource = "status",
      .body = Json::Object(
          {{"metadata", Json::Object({{"resourceVersion", site.node->meta.resource_version}})},
           {"status",
            Json::Object({{"volumesAttached", entries.empty() ? Json(nullptr) : list}})}}),
      .reason = StrCat(disk_.name(), listed ? " is attached" : " must not be mounted")};
  const auto node =
      view_.nodes().Record(tools_.client.SendPatch<api::Node>({.name = site.name}, patch, stop_));
  if (node && *node) site.node = *node;
  // The next pass then reads the node.
  if (LeavesDoubt(node.status()) || node.status().IsNotFound()) site.place->list_in_doubt = true;
  return node.status();
}

void Pass::Conclude() {
  for (auto& [name, site] : sites_) {
    Place& place = *site.place;
    if (site.node) {
      place.was_listed = IsListed(site) || (place.list_in_doubt && place.was_listed);
      const api::Ptr<api::Node> cached = view_.nodes().cache().Find({.name = name});
      place.was_in_use_uncached =
          IsInUse(site) && (!cached || cached->volumes_in_use != site.node->volumes_in_use);
    }
    place.pods = static_cast<int>(site.wants.size());
    place.present = site.attachment || IsListed(site);
    if (!place.awaited_uid.empty()) {
      const auto cached = view_.attachments().cache().Find({.name = place.attachment_name});
      if (cached && cached->meta.uid == place.awaited_uid) place.awaited_uid = {};
    }
    // It may come and go without an event.
    if (!place.awaited_uid.empty()) RevisitAt(tools_.clock.Now() + kRecordPatience);
    if (place.pods > 0 || place.present || site.unknown || place.attachment_in_doubt ||
        place.list_in_doubt) {
      continue;
    }
    FollowOperation(site);
    view_.Link(place.attachment_name, {});
    places_.erase(name);
  }
}

void Pass::ReportFailure(Site& site, const std::string& message) {
  Place& place = *site.place;
  const Instant now = tools_.clock.Now();
  const Symbol failure = "\" : " + message;
  if (failure != place.failure || now - place.failure_time >= kAttacherPatience) {
    place.failure = failure;
    place.failure_time = now;
    for (const Want& want : site.wants) {
      Record(want, client::kWarning, "FailedAttachVolume",
             StrCat("AttachVolume.Attach failed for volume \"", want.volume_name, failure));
    }
  }
  RevisitAt(place.failure_time + kAttacherPatience);
}

void Pass::Record(const Want& want, std::string_view type, std::string_view reason,
                  std::string message) const {
  tools_.events.Record({.object = api::ReferenceTo(api::Pod::kResource, want.pod->meta),
                        .type = type,
                        .reason = reason,
                        .message = std::move(message)});
}

void Pass::BeginOperation(Place& place, bool detaches) const {
  if (tools_.client.dry_run()) return;
  place.operation_since = tools_.clock.Now();
  place.operation_detaches = detaches;
}

void Pass::FollowOperation(const Site& site) {
  Place& place = *site.place;
  if (!place.operation_since) return;
  const Attachment* attachment = site.attachment.get();
  const Instant deadline = *place.operation_since + kAttacherPatience;
  if (attachment == nullptr) return EndOperation(place, place.operation_detaches);
  if (!place.operation_detaches && attachment->attached) return EndOperation(place, true);
  const bool failed = place.operation_detaches ? attachment->has_detach_error
                                               : attachment->attach_error.has_value();
  if (failed || tools_.clock.Now() >= deadline) return EndOperation(place, false);
  RevisitAt(deadline);
}

void Pass::EndOperation(Place& place, bool succeeded) const {
  const std::optional<Instant> since = std::exchange(place.operation_since, std::nullopt);
  if (!since) return;
  const bool migrated = !volumes_.empty() && volumes_.front()->source != "csi";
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

void Pass::RevisitAt(Instant time) {
  const Duration delay = std::max<Duration>(time - tools_.clock.Now(), 1ms);
  revisit_ = std::min(revisit_.value_or(delay), delay);
}

}  // namespace skiff::controller::attachdetach
