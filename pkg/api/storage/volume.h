#pragma once

#include <cstdint>
#include <vector>

#include "pkg/api/storage/common.h"

namespace skiff::api {

// The claim that a volume is bound to, or kept for.
struct ClaimReference {
  Symbol ns;
  Symbol name;
  Symbol uid;

  static void Describe(auto& f, auto& reference) {
    f.Field(2, "namespace", reference.ns);
    f.Field(3, "name", reference.name);
    f.Field(4, "uid", reference.uid);
  }
  ObjectKey key() const { return {.ns = ns, .name = name}; }
  bool operator==(const ClaimReference&) const = default;
};

// Only read on the way to a PersistentVolume.
struct VolumeSource {
  std::string_view field;   // Which one is set. Empty for those that nothing tells apart.
  std::string_view id;      // The handle, disk, path or portal.
  std::string_view detail;  // CSI's driver, iSCSI's IQN, or the kind of an Azure disk.
  std::vector<std::string_view> target_wwns;
  std::vector<std::string_view> wwids;
  std::int32_t lun = 0;

  static void Describe(auto& f, auto& source) {
    const auto read = [&](unsigned number, std::string_view name, unsigned id_number = 0,
                          std::string_view id_name = {}, unsigned detail_number = 0,
                          std::string_view detail_name = {}) {
      f.Nested(number, name, [&](auto& inner) {
        source.field = name;
        if (id_number != 0) inner.Field(id_number, id_name, source.id);
        if (detail_number != 0) inner.Field(detail_number, detail_name, source.detail);
        if (name == "iscsi") inner.Field(3, "lun", source.lun);
        if (name != "fc") return;
        inner.Field(1, "targetWWNs", source.target_wwns);
        inner.Field(2, "lun", source.lun);
        inner.Field(5, "wwids", source.wwids);
      });
    };
    read(1, "gcePersistentDisk", 1, "pdName");
    read(2, "awsElasticBlockStore", 1, "volumeID");
    read(3, "hostPath");
    read(5, "nfs");
    read(7, "iscsi", 1, "targetPortal", 2, "iqn");
    read(8, "cinder", 1, "volumeID");
    read(10, "fc");
    read(13, "azureFile");
    read(14, "vsphereVolume", 1, "volumePath");
    read(16, "azureDisk", 2, "diskURI", 6, "kind");
    read(18, "portworxVolume", 1, "volumeID");
    read(22, "csi", 2, "volumeHandle", 1, "driver");
  }
};

struct PersistentVolume : Object {
  static inline const Resource kResource{.version = "v1",
                                         .plural = "persistentvolumes",
                                         .kind = "PersistentVolume",
                                         .namespaced = false};

  StringMap labels;
  StringMap annotations;  // Only those of storage_annotation.

  StorageSize capacity;
  SharedList<Symbol> access_modes;
  std::optional<ClaimReference> claim;
  Symbol reclaim_policy;
  Symbol storage_class_name;
  Symbol volume_mode = "Filesystem";
  Symbol attributes_class;
  Symbol source;  // As VolumeSource::field.
  Symbol disk;    // Its name in a node's status. Empty without one, or where we cannot tell it.

  Symbol phase;

  static void Describe(auto& f, auto& volume) {
    VolumeSource source;
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, volume.meta);
      meta.Field(11, "labels", volume.labels);
      meta.Derived(12, "annotations", [&](const MapOf<std::string_view>& all) {
        volume.annotations = StorageAnnotations(all);
      });
    });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Derived(1, "capacity",
                   [&](const MapOf<Quantity>& all) { volume.capacity = StorageSize::Of(all); });
      spec.Inline(2, [&](auto& inner) { VolumeSource::Describe(inner, source); });
      spec.Field(3, "accessModes", volume.access_modes);
      spec.Field(4, "claimRef", volume.claim);
      spec.Field(5, "persistentVolumeReclaimPolicy", volume.reclaim_policy);
      spec.Field(6, "storageClassName", volume.storage_class_name);
      spec.Field(8, "volumeMode", volume.volume_mode);
      spec.Field(10, "volumeAttributesClassName", volume.attributes_class);
    });
    f.Nested(3, "status", [&](auto& status) { status.Field(1, "phase", volume.phase); });
    volume.KeepSource(source);
  }

  // The old annotation overrides the field.
  Symbol storage_class() const {
    return annotations.Find(storage_annotation::kClass).value_or(storage_class_name);
  }
  bool operator==(const PersistentVolume&) const = default;

 private:
  void KeepSource(const VolumeSource& read);
};

}  // namespace skiff::api
