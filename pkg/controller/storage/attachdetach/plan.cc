#include "pkg/controller/storage/attachdetach/plan.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::attachdetach {

using enum api::PodVolume::Kind;

Disk::Disk(Symbol name) : name_(std::move(name)) {
  const std::string_view text = name_;
  // A handle may contain a ^ too.
  const size_t caret = text.find('^');
  if (!text.starts_with(api::kCsiDiskPrefix) || caret == std::string_view::npos) return;
  driver_ = text.substr(0, caret).substr(api::kCsiDiskPrefix.size());
  handle_ = text.substr(caret + 1);
}

std::string Disk::Plugin() const {
  if (is_csi()) return StrCat("kubernetes.io/csi:", driver_);
  if (name_.view().starts_with(api::kIscsiDiskPrefix)) return "kubernetes.io/iscsi";
  return name_.view().starts_with(api::kFibreChannelDiskPrefix) ? "kubernetes.io/fc" : "";
}

Symbol Disk::AttachmentName(const Symbol& node) const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const std::string text = StrCat(handle_, driver_, node);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::string name = "csi-";
  for (const unsigned byte : digest) {
    name += kDigits[byte / 16];
    name += kDigits[byte % 16];
  }
  return name;
}

bool Source::Resolves() const {
  return claim && volume && claim->phase == "Bound" && storage::IsHeldBy(*volume, *claim) &&
         (entry.kind != kEphemeral || IsControlledBy(claim->meta, pod.meta));
}

Symbol Source::DiskName() const {
  if (entry.kind == kIscsi) return StrCat(api::kIscsiDiskPrefix, entry.source);
  if (entry.kind == kFibreChannel) return StrCat(api::kFibreChannelDiskPrefix, entry.source);
  return Resolves() ? volume->disk : Symbol();
}

bool Source::IsExclusive() const {
  return volume && std::ranges::none_of(volume->access_modes, [](const Symbol& mode) {
           return mode == "ReadWriteMany" || mode == "ReadOnlyMany";
         });
}

Symbol Source::UnsupportedField() const {
  if (entry.kind == kInlineCloud) return entry.source;
  const bool unsupported =
      Resolves() && volume->disk.empty() && api::FindMigratedSource(volume->source) != nullptr;
  return unsupported ? volume->source : Symbol();
}

bool Source::IsUncertain() const {
  return (entry.is_claim() && !Resolves()) || !UnsupportedField().empty();
}

bool Source::Keeps(const Symbol& disk, const std::vector<api::Ptr<Volume>>& volumes,
                   const Attachment* attachment) const {
  if (!IsUncertain()) return DiskName() == disk;
  if (attachment != nullptr && !attachment->inline_disk.empty() && !UnsupportedField().empty())
    return true;
  if (!entry.is_claim()) return false;
  if (!claim || claim->volume_name.empty()) {
    const api::ObjectKey key{.ns = pod.meta.ns, .name = entry.source};
    const auto is_its = [&](const api::Ptr<Volume>& each) {
      return claim ? storage::IsHeldBy(*each, *claim) : each->claim && each->claim->key() == key;
    };
    return (!claim && volumes.empty()) || std::ranges::any_of(volumes, is_its);
  }
  if (volume && volume->disk == disk) return true;
  if (attachment != nullptr) return attachment->volume_name == claim->volume_name;
  // Nothing is left to say whose disk it is.
  return !volume && volumes.empty();
}

bool Lists(const api::Node& node, const Symbol& disk) {
  return std::ranges::contains(node.volumes_attached, disk, &api::AttachedVolume::name);
}

bool IsOutOfService(const api::Node& node) {
  return std::ranges::any_of(node.taints,
                             [](const api::Taint& taint) { return taint.key == kOutOfService; });
}

Json ListPatch(const api::Node& node, const Symbol& disk, bool listed) {
  std::vector<api::AttachedVolume> entries = node.volumes_attached.ToVector();
  std::erase_if(entries, [&](const auto& entry) { return entry.name == disk; });
  if (listed) entries.push_back({.name = disk});
  Json list = Json::Array();
  for (const api::AttachedVolume& entry : entries)
    list.Append(Json::Object({{"name", entry.name}, {"devicePath", entry.device_path}}));
  return Json::Object(
      {{"metadata", Json::Object({{"resourceVersion", node.meta.resource_version}})},
       {"status", Json::Object({{"volumesAttached", entries.empty() ? Json(nullptr) : list}})}});
}

Step PlanWanted(const Attachment* attachment, bool listed) {
  if (attachment != nullptr && attachment->attached && !attachment->meta.terminating())
    return listed ? Step::kNone : Step::kList;
  if (listed) return Step::kUnlist;
  return attachment == nullptr ? Step::kCreate : Step::kNone;
}

std::optional<std::string> AttachFailure(const Disk& disk, const Attachment& attachment,
                                         Duration waited) {
  if (attachment.meta.terminating()) return "volume attachment is being deleted";
  if (attachment.attached) return std::nullopt;
  if (attachment.attach_error) return attachment.attach_error->str();
  if (waited < kAttacherPatience) return std::nullopt;
  return StrCat("timed out waiting for external-attacher of ", disk.driver(),
                " CSI driver to attach volume ", disk.handle());
}

bool Blocks(const Attachment& attachment, const api::Node* node, Time now) {
  if (!attachment.attached && attachment.attach_error) return false;
  if (!attachment.meta.terminating()) return true;
  const bool stuck =
      attachment.has_detach_error || *attachment.meta.deletion_time <= now - kAttacherPatience;
  const bool dead =
      node == nullptr || node->ready != api::ConditionStatus::kTrue || IsOutOfService(*node);
  return !stuck || !dead;
}

std::string WhyBlocked(const Symbol& ns, const std::vector<api::ObjectKey>& holders) {
  if (holders.empty())
    return "Volume is already exclusively attached to one node and can't be attached to another";
  std::vector<Symbol> neighbours;
  for (const api::ObjectKey& pod : holders) {
    if (pod.ns == ns) neighbours.push_back(pod.name);
  }
  std::ranges::sort(neighbours);
  std::vector<std::string> parts;
  if (!neighbours.empty()) parts.push_back("pod(s) " + Join(neighbours, ", "));
  if (const size_t others = holders.size() - neighbours.size(); others > 0)
    parts.push_back(StrCat(others, " pod(s) in different namespaces"));
  return "Volume is already used by " + Join(parts, " and ");
}

Force PlanForce(const api::Node* node, bool timed_out) {
  if (node != nullptr && IsOutOfService(*node)) return Force::kOutOfService;
  const bool ready = node != nullptr && node->ready == api::ConditionStatus::kTrue;
  return timed_out && !ready ? Force::kTimeout : Force::kNo;
}

}  // namespace skiff::controller::attachdetach
