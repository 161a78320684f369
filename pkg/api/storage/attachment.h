#pragma once

#include "pkg/api/storage/disks.h"
#include "pkg/api/storage/volume.h"

namespace skiff::api {

struct VolumeAttachment : Object {
  static inline const Resource kResource{.group = "storage.k8s.io",
                                         .version = "v1",
                                         .plural = "volumeattachments",
                                         .kind = "VolumeAttachment",
                                         .namespaced = false};

  Symbol attacher;
  Symbol node_name;
  Symbol volume_name;
  Symbol inline_disk;  // Set where it has an inlineVolumeSpec.
  std::optional<Symbol> attach_error;
  bool attached = false;
  bool has_detach_error = false;

  static void Describe(auto& f, auto& attachment) {
    f.Nested(1, "metadata", [&](auto& meta) { ObjectMeta::Describe(meta, attachment.meta); });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "attacher", attachment.attacher);
      spec.Nested(2, "source", [&](auto& source) {
        source.Field(1, "persistentVolumeName", attachment.volume_name);
        source.Nested(2, "inlineVolumeSpec", [&](auto& volume) {
          VolumeSource read;
          volume.Inline(2, [&](auto& inner) { VolumeSource::Describe(inner, read); });
          attachment.inline_disk = CsiDiskName(attachment.attacher, read.id);
        });
      });
      spec.Field(3, "nodeName", attachment.node_name);
    });
    f.Nested(3, "status", [&](auto& status) {
      status.Field(1, "attached", attachment.attached);
      status.Nested(3, "attachError", [&](auto& error) {
        error.Field(2, "message", attachment.attach_error.emplace());
      });
      status.Nested(4, "detachError", [&](auto& /*error*/) { attachment.has_detach_error = true; });
    });
  }
  bool operator==(const VolumeAttachment&) const = default;
};

struct CsiDriver : Object {
  static inline const Resource kResource{.group = "storage.k8s.io",
                                         .version = "v1",
                                         .plural = "csidrivers",
                                         .kind = "CSIDriver",
                                         .namespaced = false};

  bool attach_required = true;

  static void Describe(auto& f, auto& driver) {
    f.Nested(1, "metadata", [&](auto& meta) { ObjectMeta::Describe(meta, driver.meta); });
    f.Nested(2, "spec",
             [&](auto& spec) { spec.Field(1, "attachRequired", driver.attach_required); });
  }
  bool operator==(const CsiDriver&) const = default;
};

}  // namespace skiff::api
