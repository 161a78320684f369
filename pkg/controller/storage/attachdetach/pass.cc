#include "pkg/controller/storage/attachdetach/pass.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/storage/live.h"

namespace skiff::controller::attachdetach {
namespace {

bool IsOlder(const api::Pod& a, const api::Pod& b) {
  return std::pair(a.creation_time, a.meta.key()) < std::pair(b.creation_time, b.meta.key());
}

bool IsExclusiveOn(const Site& site) { return std::ranges::any_of(site.wants, &Want::exclusive); }

// A node that was served may have the disk mounted, even if someone has deleted its attachment.
bool GoesFirst(const Site* a, const Site* b) {
  if (a->place.served != b->place.served) return a->place.served;
  return IsOlder(*a->wants.front().pod, *b->wants.front().pod);
}

}  // namespace

Pass::Pass(const Tools& tools, const Disk& disk, Places& places, std::stop_token stop)
    : tools_(tools),
      view_(tools.view),
      subject_{
          .tools = tools, .disk = disk, .volumes = view_.VolumesOf(disk), .stop = std::move(stop)},
      disk_(subject_.disk),
      places_(places) {}

Status Pass::Run() {
  FindSites();
  Status result;
  const auto note = [&](const Status& status) {
    if (result.ok()) result = status;
  };
  for (auto& [name, site] : sites_) note(site.Refresh());
  std::vector<Site*> wanted;
  for (auto& [name, site] : sites_) {
    Place& place = site.place;
    if (site.wants.empty()) {
      place.failure = {};
      place.pending_since.reset();
      place.reported_blocked = place.owes_success = false;
      // A node that is gone may register again, with its pods still running.
      if (site.node) place.served = false;
      if (!site.unknown) note(Detach(site));
    } else {
      place.ever_wanted = true;
      place.served = place.served || site.IsListed();
      place.unwanted_since.reset();
      if (!site.unknown) wanted.push_back(&site);
    }
  }
  std::ranges::sort(wanted, &GoesFirst);
  for (Site* site : wanted) note(Attach(*site));
  for (auto& [name, site] : sites_) {
    if (!site.Conclude()) places_.erase(name);
  }
  return result;
}

Site& Pass::SiteOn(const Symbol& node) {
  return sites_.try_emplace(node, subject_, node, places_[node]).first->second;
}

void Pass::FindSites() {
  for (const auto& [node, place] : places_) SiteOn(node);
  for (const Symbol& node : view_.NodesWith(disk_, subject_.volumes)) SiteOn(node);
  if (!disk_.is_csi() || view_.NeedsAttaching(disk_.driver())) FindWants();
  const auto waits = [](const auto& entry) {
    return IsExclusiveOn(entry.second) && !entry.second.IsListed();
  };
  if (!disk_.is_csi() || std::ranges::none_of(sites_, waits)) return;
  for (const Symbol& node : view_.NodesWithStrayOf(disk_)) SiteOn(node);
}

void Pass::FindWants() {
  std::vector<api::Ptr<api::Pod>> pods = view_.PodsOf(disk_, subject_.volumes);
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

Status Pass::Attach(Site& site) {
  if (site.IsMountable()) ReportSuccess(site);
  if (!disk_.is_csi()) {
    if (site.IsListed()) return {};
    const Result<bool> allowed = MayHave(site);
    return allowed && *allowed ? List(site, true) : allowed.status();
  }
  Step step = PlanWanted(site.attachment.get(), site.IsListed());
  if (step == Step::kList && !MayMount(site)) return {};
  if (step == Step::kList || step == Step::kUnlist) {
    // The cache may show one as attached that is being detached.
    if (Status read = site.ReadAttachment(); !read.ok()) return read;
    step = PlanWanted(site.attachment.get(), site.IsListed());
  }
  if (step == Step::kList || step == Step::kUnlist) {
    if (Status written = List(site, step == Step::kList); !written.ok()) return written;
  }
  if (!site.attachment) {
    const Result<bool> allowed = MayHave(site);
    if (!allowed || !*allowed) return allowed.status();
    if (Status created = site.Create(site.wants.front().volume_name); !created.ok()) {
      // After a conflict, the next pass reads the one that exists.
      if (!created.IsConflict() && created.fault() != Fault::kCancelled)
        ReportFailure(site, "kubernetes.io/csi: attacher.Attach failed: " + created.message());
      return created;
    }
  }
  if (site.attachment) ReportWaiting(site);
  return {};
}

Result<bool> Pass::MayHave(Site& site) {
  if (!IsExclusiveOn(site)) return true;
  for (const bool confirm : {false, true}) {
    std::vector<const Site*> blockers;
    for (auto& [name, other] : sites_) {
      if (&other == &site) continue;
      const Result<bool> blocking = IsBlocking(other, confirm);
      if (!blocking) return blocking.error();
      if (*blocking) blockers.push_back(&other);
    }
    if (blockers.empty()) continue;
    ReportBlocked(site, blockers);
    return false;
  }
  return true;
}

// The attacher goes on trying after an error, and may succeed once another node has the disk.
bool Pass::MayMount(Site& site) {
  if (!IsExclusiveOn(site)) return true;
  std::vector<const Site*> blockers;
  for (auto& [name, other] : sites_) {
    if (&other == &site) continue;
    if (other.place.list_in_doubt ||
        (other.MayBeMounted() && IsBlocking(other, false).value_or(true)))
      blockers.push_back(&other);
  }
  if (!blockers.empty()) ReportBlocked(site, blockers);
  return blockers.empty();
}

Result<bool> Pass::IsBlocking(Site& site, bool confirm) {
  if (site.unknown || site.place.attachment_in_doubt) return true;
  if (!disk_.is_csi()) return site.place.list_in_doubt || site.MayBeMounted();
  if (confirm && site.attachment) {
    Status read = site.ReadAttachment();
    if (read.ok() && site.attachment && site.attachment->meta.terminating()) read = site.ReadNode();
    if (!read.ok()) return read;
  }
  if (!site.attachment) return false;
  const Time now = tools_.clock.WallNow();
  if (const std::optional<Time> deleted = site.attachment->meta.deletion_time;
      deleted && *deleted > now - kAttacherPatience) {
    subject_.RevisitAt(tools_.clock.Now() + (std::min(*deleted, now) + kAttacherPatience - now));
  }
  return Blocks(*site.attachment, site.node.get(), now);
}

Status Pass::List(Site& site, bool listed) {
  {
    const MutexLock lock(view_.LockOf(site.name));
    site.node = view_.nodes().Find({.name = site.name});
    if (!site.node) return storage::Outdated({.name = site.name});
    if (site.IsListed() == listed) return {};
    site.place.owes_success = listed;
    if (Status status = site.PatchList(listed); !status.ok()) {
      // A younger pod must not overtake this one.
      site.unknown = true;
      return status;
    }
  }
  if (!listed) return {};
  site.unknown = tools_.client.dry_run();
  site.place.served = true;
  ReportSuccess(site);
  return {};
}

Status Pass::Detach(Site& site) {
  Place& place = site.place;
  const bool leaving = !site.attachment || site.attachment->meta.terminating();
  const auto keeps = [&](const api::Ptr<api::Pod>& pod) { return IsKeptBy(*pod, site); };
  if ((leaving && !site.MayBeMounted()) || std::ranges::any_of(view_.PodsOn(site.name), keeps)) {
    place.unwanted_since.reset();
    return {};
  }

  const Instant now = tools_.clock.Now();
  const Instant since = place.unwanted_since.value_or(now);
  place.unwanted_since = since;
  const bool timed_out = tools_.force_timeout && now - since >= *tools_.force_timeout;
  const auto must_wait = [&] {
    if (!site.IsInUse() || PlanForce(site.node.get(), timed_out) != Force::kNo) return false;
    if (tools_.force_timeout && !timed_out) subject_.RevisitAt(since + *tools_.force_timeout);
    return true;
  };
  if (must_wait()) return {};

  MutexLock lock(view_.LockOf(site.name));
  if (Status read = site.ReadNode(); !read.ok()) return read;
  if (must_wait()) return {};
  const Force force = PlanForce(site.node.get(), timed_out);
  if (force != Force::kNo || !place.ever_wanted) {
    const Result<bool> kept = IsKeptByLivePod(site);
    if (!kept) return kept.error();
    if (*kept) {
      // The cache may never show that pod.
      place.unwanted_since.reset();
      subject_.RevisitAt(now + kRecordPatience);
      return {};
    }
  }
  // From here on the kubelet cannot mount it: it waits until the disk is listed.
  if (site.node && site.IsListed()) {
    if (Status unlisted = site.PatchList(false); !unlisted.ok()) return unlisted;
  }
  place.was_listed = false;
  lock.Unlock();
  if (!leaving) {
    if (Status deleted = site.Delete(Symbol(site.attachment->meta.uid)); !deleted.ok())
      return deleted;
  }
  if (force != Force::kNo && !tools_.client.dry_run())
    (force == Force::kTimeout ? tools_.forced_by_timeout : tools_.forced_by_taint).Increment();
  return {};
}

bool Pass::IsKeptBy(const api::Pod& pod, const Site& site) const {
  const auto keeps = [&](const api::PodVolume& entry) {
    return view_.SourceOf(pod, entry).Keeps(disk_.name(), subject_.volumes, site.attachment.get());
  };
  return IsPlaced(pod) && std::ranges::any_of(pod.volumes, keeps);
}

Result<bool> Pass::IsKeptByLivePod(const Site& site) const {
  bool kept = false;
  Status listed = storage::VisitLive<api::Pod>(
      tools_.client, {.fields = StrCat("spec.nodeName=", site.name)},
      [&](const api::Ptr<api::Pod>& pod) { kept = kept || IsKeptBy(*pod, site); }, subject_.stop);
  if (!listed.ok()) return listed;
  return kept;
}

void Pass::ReportBlocked(Site& site, const std::vector<const Site*>& blockers) {
  if (std::exchange(site.place.reported_blocked, true)) return;
  std::vector<api::ObjectKey> holders;
  for (const Site* other : blockers) {
    for (const Want& want : other->wants) holders.push_back(want.pod->meta.key());
  }
  for (const Want& want : site.wants) {
    Record(want, client::kWarning, "FailedAttachVolume",
           StrCat("Multi-Attach error for volume \"", want.volume_name, "\" ",
                  WhyBlocked(want.pod->meta.ns, holders)));
  }
}

void Pass::ReportSuccess(Site& site) {
  if (!std::exchange(site.place.owes_success, false)) return;
  for (const Want& want : site.wants) {
    Record(want, client::kNormal, "SuccessfulAttachVolume",
           StrCat("AttachVolume.Attach succeeded for volume \"", want.volume_name, "\" "));
  }
}

void Pass::ReportWaiting(Site& site) {
  Place& place = site.place;
  const Instant now = tools_.clock.Now();
  const Instant since = place.pending_since.value_or(now);
  const bool pending = !site.attachment->attached && !site.attachment->meta.terminating();
  place.pending_since = pending ? std::optional(since) : std::nullopt;
  if (const auto failure = AttachFailure(disk_, *site.attachment, now - since))
    return ReportFailure(site, *failure);
  place.failure = {};
  if (pending) subject_.RevisitAt(since + kAttacherPatience);
}

void Pass::ReportFailure(Site& site, const std::string& message) {
  Place& place = site.place;
  const Instant now = tools_.clock.Now();
  const Symbol failure = "\" : " + message;  // Never empty, though the message may be.
  if (failure != place.failure || now - place.failure_time >= kAttacherPatience) {
    place.failure = failure;
    place.failure_time = now;
    for (const Want& want : site.wants) {
      Record(want, client::kWarning, "FailedAttachVolume",
             StrCat("AttachVolume.Attach failed for volume \"", want.volume_name, failure));
    }
  }
  subject_.RevisitAt(place.failure_time + kAttacherPatience);
}

void Pass::Record(const Want& want, std::string_view type, std::string_view reason,
                  std::string message) const {
  tools_.events.Record({.object = api::ReferenceTo(api::Pod::kResource, want.pod->meta),
                        .type = type,
                        .reason = reason,
                        .message = std::move(message)});
}

}  // namespace skiff::controller::attachdetach
