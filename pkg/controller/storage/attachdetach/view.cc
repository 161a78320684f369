#include "pkg/controller/storage/attachdetach/view.h"

#include <algorithm>

#include "pkg/controller/pod_indexes.h"

namespace skiff::controller::attachdetach {
namespace {

using IndexKeys = std::vector<cache::IndexKey>;

IndexKeys KeyUnlessEmpty(const Symbol& text) {
  if (text.empty()) return {};
  return {cache::IndexKey{.first = text}};
}

IndexKeys InlineDisks(const api::Pod& pod) {
  IndexKeys keys;
  for (const api::PodVolume& entry : pod.volumes)
    keys.append_range(KeyUnlessEmpty(Source{.pod = pod, .entry = entry}.DiskName()));
  return keys;
}

IndexKeys ListedDisks(const api::Node& node) {
  IndexKeys keys;
  for (const api::AttachedVolume& entry : node.volumes_attached)
    keys.push_back({.first = entry.name});
  return keys;
}

void AddDisk(const Symbol& disk, ControlLoop::Keys& keys) {
  if (!disk.empty()) keys.push_back({.name = disk});
}

// What is in one of a's two lists, and not in the same list of b.
void AddDifference(const api::Node& a, const api::Node& b, ControlLoop::Keys& keys) {
  if (a.volumes_attached != b.volumes_attached) {
    for (const api::AttachedVolume& entry : a.volumes_attached) {
      if (!Lists(b, entry.name)) AddDisk(entry.name, keys);
    }
  }
  if (a.volumes_in_use != b.volumes_in_use) {
    for (const Symbol& disk : a.volumes_in_use) {
      if (!std::ranges::contains(b.volumes_in_use, disk)) AddDisk(disk, keys);
    }
  }
}

bool IsFor(const Attachment& attachment, const Disk& disk) {
  return disk.is_csi() && attachment.attacher == disk.driver() &&
         attachment.meta.name == disk.AttachmentName(attachment.node_name);
}

}  // namespace

View::View(Context& context)
    : pods_(context.Require<api::Pod>()),
      claims_(context.Require<Claim>()),
      volumes_(context.Require<Volume>()),
      drivers_(context.Require<api::CsiDriver>()),
      nodes_(context),
      attachments_(context),
      pods_by_claim_(storage::IndexPodsByClaim(pods_)),
      pods_by_node_(IndexPodsByNode(pods_)),
      pods_by_inline_disk_(pods_.AddIndex("inline disk", &InlineDisks)),
      claims_by_volume_(storage::IndexClaimsByVolume(claims_)),
      volumes_by_disk_(volumes_.AddIndex(
          "disk", [](const Volume& volume) { return KeyUnlessEmpty(volume.disk); })),
      nodes_by_disk_(nodes_.cache().AddIndex("disk", &ListedDisks)),
      attachments_by_source_(attachments_.cache().AddIndex(
          "source",
          [](const Attachment& each) {
            return KeyUnlessEmpty(each.volume_name.empty() ? each.inline_disk : each.volume_name);
          })),
      attachments_by_node_(attachments_.cache().AddIndex(
          "node", [](const Attachment& each) { return KeyUnlessEmpty(each.node_name); })) {}

void View::Wire(ControlLoop& loop) {
  nodes_.cache().AddHandler([this, &loop](const api::Node* before, const api::Node* after) {
    // A deletion too, so that the newest of the nodes that are gone is the last to be forgotten.
    if (before == nullptr || after == nullptr || before->volumes_in_use != after->volumes_in_use)
      NoteInUse(after != nullptr ? *after : *before);
    if (before == nullptr || after == nullptr) return;
    Keys keys;
    AddDifference(*before, *after, keys);
    AddDifference(*after, *before, keys);
    for (const workqueue::Key& key : keys) loop.queue().Add(key);
  });
  loop.Watches(
      nodes_.cache(), std::bind_front(&View::KeysOfNode, this),
      {.on_update = Changed(&api::Node::attach_managed, &api::Node::ready, &IsOutOfService)});
  loop.Watches(attachments_.cache(), std::bind_front(&View::KeysOfAttachment, this));
  // Taking the lead finds the pods' disks through their nodes.
  loop.Watches(
      pods_, std::bind_front(&View::KeysOfPod, this),
      {.on_update = Changed(&api::Pod::node_name, &api::Pod::terminated), .replay = false});
  loop.Watches(claims_, std::bind_front(&View::KeysOfClaim, this),
               {.on_update = Changed(&Claim::phase, &Claim::volume_name, &api::ObjectMeta::owners),
                .replay = false});
  loop.Watches(volumes_, std::bind_front(&View::KeysOfVolume, this),
               {.on_update = Changed(&Volume::claim, &Volume::access_modes, &Volume::disk),
                .replay = false});
  loop.Watches(drivers_, std::bind_front(&View::KeysOfDriver, this),
               {.on_update = Changed(&api::CsiDriver::attach_required), .replay = false});
}

void View::FindStrays() {
  for (const api::Ptr<Attachment>& each : attachments_.cache().List()) {
    if (KeysOfAttachment(*each).empty()) strays_.emplace(each->attacher, each->node_name);
  }
}

Source View::SourceOf(const api::Pod& pod, const api::PodVolume& entry) const {
  Source source{.pod = pod, .entry = entry};
  if (entry.is_claim()) source.claim = claims_.Find({.ns = pod.meta.ns, .name = entry.source});
  if (source.claim) source.volume = volumes_.Find({.name = source.claim->volume_name});
  return source;
}

bool View::NeedsAttaching(std::string_view driver) const {
  const api::Ptr<api::CsiDriver> known = drivers_.Find({.name = driver});
  return !known || known->attach_required;
}

std::vector<api::Ptr<Volume>> View::VolumesOf(const Disk& disk) const {
  return volumes_by_disk_.Lookup({.first = disk.name()});
}

std::vector<Symbol> View::NodesWith(const Disk& disk,
                                    const std::vector<api::Ptr<Volume>>& volumes) const {
  std::vector<Symbol> names;
  for (const api::Ptr<api::Node>& node : nodes_by_disk_.Lookup({.first = disk.name()}))
    names.push_back(node->meta.name);
  std::vector<Symbol> sources{disk.name()};
  for (const api::Ptr<Volume>& volume : volumes) sources.push_back(volume->meta.name);
  for (const Symbol& source : sources) {
    for (const api::Ptr<Attachment>& each : attachments_by_source_.Lookup({.first = source})) {
      if (IsFor(*each, disk)) names.push_back(each->node_name);
    }
  }
  return names;
}

std::vector<Symbol> View::NodesWithStrayOf(const Disk& disk) const {
  std::vector<Symbol> names;
  for (const auto& [driver, node] : strays_) {
    if (driver == disk.driver() && attachments_.cache().Find({.name = disk.AttachmentName(node)}))
      names.push_back(node);
  }
  return names;
}

std::vector<api::Ptr<api::Pod>> View::PodsOf(const Disk& disk,
                                             const std::vector<api::Ptr<Volume>>& volumes) const {
  std::vector<api::Ptr<api::Pod>> pods = pods_by_inline_disk_.Lookup({.first = disk.name()});
  for (const api::Ptr<Volume>& volume : volumes) {
    for (const api::Ptr<Claim>& claim : claims_by_volume_.Lookup({.first = volume->meta.name}))
      pods.append_range(pods_by_claim_.Lookup(storage::ByKey(claim->meta.key())));
  }
  std::ranges::sort(pods);
  pods.erase(std::ranges::unique(pods).begin(), pods.end());
  return pods;
}

std::vector<api::Ptr<api::Pod>> View::PodsOn(const Symbol& node) const {
  return pods_by_node_.Lookup({.first = node});
}

void View::NoteInUse(const api::Node& node) {
  const MutexLock lock(mutex_);
  if (node.volumes_in_use.empty()) return in_use_.Erase(node.meta.name);
  in_use_.Put(node.meta.name, node.volumes_in_use);
}

bool View::WasInUse(const Symbol& node, const Symbol& disk) {
  const MutexLock lock(mutex_);
  const SharedList<Symbol>* disks = in_use_.Find(node);
  return disks != nullptr && std::ranges::contains(*disks, disk);
}

void View::Link(const Symbol& attachment, const Symbol& disk) {
  const MutexLock lock(mutex_);
  if (disk.empty()) {
    links_.erase(attachment);
  } else {
    links_[attachment] = disk;
  }
}

View::Keys View::KeysOfPod(const api::Pod& pod) {
  Keys keys;
  if (!IsPlaced(pod)) return keys;
  bool uncertain = false;
  for (const api::PodVolume& entry : pod.volumes) {
    const Source source = SourceOf(pod, entry);
    AddDisk(source.DiskName(), keys);
    uncertain = uncertain || source.IsUncertain();
  }
  if (uncertain) {
    keys.push_back(pod.meta.key());
    AddDisksOn(pod.node_name, keys);
  }
  return keys;
}

View::Keys View::KeysOfClaim(const Claim& claim) {
  Keys keys;
  if (const api::Ptr<Volume> volume = volumes_.Find({.name = claim.volume_name}))
    AddDisk(volume->disk, keys);
  AddUsers(claim.meta.key(), keys);
  return keys;
}

View::Keys View::KeysOfVolume(const Volume& volume) {
  Keys keys;
  AddDisk(volume.disk, keys);
  for (const api::Ptr<Claim>& claim : claims_by_volume_.Lookup({.first = volume.meta.name}))
    AddUsers(claim->meta.key(), keys);
  return keys;
}

View::Keys View::KeysOfDriver(const api::CsiDriver& driver) {
  Keys keys;
  for (const api::Ptr<Volume>& volume : volumes_.List()) {
    if (driver.meta.name == Disk(volume->disk).driver()) AddDisk(volume->disk, keys);
    const api::MigratedPlugin* plugin = api::FindMigratedSource(volume->source);
    if (volume->disk.empty() && plugin != nullptr && driver.meta.name == plugin->driver)
      keys.append_range(KeysOfVolume(*volume));
  }
  return keys;
}

View::Keys View::KeysOfNode(const api::Node& node) {
  Keys keys;
  for (const api::AttachedVolume& entry : node.volumes_attached) AddDisk(entry.name, keys);
  for (const Symbol& disk : node.volumes_in_use) AddDisk(disk, keys);
  AddDisksOn(node.meta.name, keys);
  for (const api::Ptr<api::Pod>& pod : PodsOn(node.meta.name)) {
    if (!IsPlaced(*pod)) continue;
    for (const api::PodVolume& entry : pod->volumes) {
      const Source source = SourceOf(*pod, entry);
      AddDisk(source.DiskName(), keys);
      if (!source.UnsupportedField().empty()) keys.push_back(pod->meta.key());
    }
  }
  return keys;
}

View::Keys View::KeysOfAttachment(const Attachment& attachment) {
  {
    const MutexLock lock(mutex_);
    if (const auto link = links_.find(attachment.meta.name); link != links_.end())
      return {workqueue::Key{.name = link->second}};
  }
  std::vector<Symbol> names{attachment.inline_disk};
  if (const api::Ptr<Volume> volume = volumes_.Find({.name = attachment.volume_name}))
    names.push_back(volume->disk);
  if (const api::Ptr<api::Node> node = nodes_.cache().Find({.name = attachment.node_name})) {
    for (const api::AttachedVolume& entry : node->volumes_attached) names.push_back(entry.name);
  }
  for (const Symbol& name : names) {
    if (IsFor(attachment, Disk(name))) return {workqueue::Key{.name = name}};
  }
  return {};
}

// A pod whose claim does not resolve may keep any disk of its node, before the change or after it.
void View::AddUsers(const api::ObjectKey& claim, Keys& keys) {
  for (const api::Ptr<api::Pod>& pod : pods_by_claim_.Lookup(storage::ByKey(claim))) {
    if (!IsPlaced(*pod)) continue;
    keys.push_back(pod->meta.key());
    AddDisksOn(pod->node_name, keys);
  }
}

void View::AddDisksOn(const Symbol& node, Keys& keys) {
  if (const api::Ptr<api::Node> known = nodes_.Find({.name = node})) {
    for (const api::AttachedVolume& entry : known->volumes_attached) AddDisk(entry.name, keys);
  }
  for (const api::Ptr<Attachment>& attachment : attachments_by_node_.Lookup({.first = node}))
    keys.append_range(KeysOfAttachment(*attachment));
}

}  // namespace skiff::controller::attachdetach
