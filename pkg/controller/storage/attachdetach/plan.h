#pragma once

// Who wants a disk, and what may be done with it on a node. All of it is pure.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/api/storage/attachment.h"
#include "pkg/base/json_writer.h"
#include "pkg/controller/storage/claims.h"

namespace skiff::controller::attachdetach {

using storage::Claim;
using storage::Volume;
using Attachment = api::VolumeAttachment;

// How long the external attacher may stay silent, and how often a lasting failure is reported.
inline constexpr std::chrono::seconds kAttacherPatience = 2min;

// A disk, by its name in a node's status. Two volumes with one handle are one disk.
class Disk {
 public:
  explicit Disk(Symbol name);

  const Symbol& name() const { return name_; }
  // The others have no attachments: the kubelet logs in by itself once they are listed.
  bool is_csi() const { return !driver_.empty(); }
  std::string_view driver() const { return driver_; }
  std::string_view handle() const { return handle_; }
  // For metrics. Empty for a disk that is none of ours.
  std::string Plugin() const;
  // REQUIRES: is_csi.
  Symbol AttachmentName(const Symbol& node) const;

 private:
  Symbol name_;
  std::string_view driver_;  // Both lie in `name_`.
  std::string_view handle_;
};

// Whether its volumes count.
inline bool IsPlaced(const api::Pod& pod) { return !pod.node_name.empty() && !pod.terminated(); }

// A volume of a pod, and what lies behind it.
struct Source {
  const api::Pod& pod;
  const api::PodVolume& entry;
  api::Ptr<Claim> claim;
  api::Ptr<Volume> volume;  // The one that the claim names.

  // Whether claim and volume are bound to each other, and the claim is the pod's to use.
  bool Resolves() const;
  // The one that it asks for. Empty without one.
  Symbol DiskName() const;
  bool IsExclusive() const;
  // The field of a source that has a disk whose name we cannot tell. Empty for any other.
  Symbol UnsupportedField() const;
  // Whether it may keep a disk other than that of DiskName.
  bool IsUncertain() const;
  // Whether it wants the disk, or may be using it. `volumes` are the disk's, and `attachment` is
  // null or the one on the pod's node.
  bool Keeps(const Symbol& disk, const std::vector<api::Ptr<Volume>>& volumes,
             const Attachment* attachment) const;
};

bool Lists(const api::Node& node, const Symbol& disk);
bool IsOutOfService(const api::Node& node);
// The merge patch that lists or unlists a disk, valid for this version of the node alone.
Json ListPatch(const api::Node& node, const Symbol& disk, bool listed);

enum class Step : std::uint8_t { kNone, kList, kUnlist, kCreate };

// The next write for a CSI disk on a node that wants it. `attachment` may be null.
Step PlanWanted(const Attachment* attachment, bool listed);
// Why an attachment is of no use to a pod. Nothing where it is, or may yet be.
std::optional<std::string> AttachFailure(const Disk& disk, const Attachment& attachment,
                                         Duration waited);

// Whether an attachment keeps an exclusive disk from other nodes. `node` is null where it is gone.
bool Blocks(const Attachment& attachment, const api::Node* node, Time now);
// For a pod in `ns`. `holders` are the pods that want the disk on the blocking nodes.
std::string WhyBlocked(const Symbol& ns, const std::vector<api::ObjectKey>& holders);

enum class Force : std::uint8_t { kNo, kTimeout, kOutOfService };

// Whether a disk that nobody wants is detached though it is in use. `node` is null where it is
// gone.
Force PlanForce(const api::Node* node, bool timed_out);

}  // namespace skiff::controller::attachdetach
