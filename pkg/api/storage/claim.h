#pragma once

#include "pkg/api/label_selector.h"
#include "pkg/api/storage/common.h"

namespace skiff::api {

struct PersistentVolumeClaim : Object {
  static inline const Resource kResource{
      .version = "v1", .plural = "persistentvolumeclaims", .kind = "PersistentVolumeClaim"};

  StringMap annotations;  // Only those of storage_annotation.

  SharedList<Symbol> access_modes;
  StorageSize request;
  LabelSelector selector;
  std::optional<Symbol> storage_class_name;  // Only an absent one gets the default.
  Symbol volume_name;
  Symbol volume_mode = "Filesystem";
  Symbol attributes_class;

  Symbol phase;
  SharedList<Symbol> status_access_modes;
  StorageSize capacity;
  StorageSize allocated;
  Symbol current_attributes_class;
  Symbol target_attributes_class;

  static void Describe(auto& f, auto& claim) {
    const auto into = [](StorageSize& size) {
      return [&size](const MapOf<Quantity>& all) { size = StorageSize::Of(all); };
    };
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, claim.meta);
      meta.Derived(12, "annotations", [&](const MapOf<std::string_view>& all) {
        claim.annotations = StorageAnnotations(all);
      });
    });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "accessModes", claim.access_modes);
      spec.Nested(2, "resources",
                  [&](auto& resources) { resources.Derived(2, "requests", into(claim.request)); });
      spec.Field(3, "volumeName", claim.volume_name);
      spec.Field(4, "selector", claim.selector);
      spec.Field(5, "storageClassName", claim.storage_class_name);
      spec.Field(6, "volumeMode", claim.volume_mode);
      spec.Field(9, "volumeAttributesClassName", claim.attributes_class);
    });
    f.Nested(3, "status", [&](auto& status) {
      status.Field(1, "phase", claim.phase);
      status.Field(2, "accessModes", claim.status_access_modes);
      status.Derived(3, "capacity", into(claim.capacity));
      status.Derived(5, "allocatedResources", into(claim.allocated));
      status.Field(8, "currentVolumeAttributesClassName", claim.current_attributes_class);
      status.Nested(9, "modifyVolumeStatus", [&](auto& change) {
        change.Field(1, "targetVolumeAttributesClassName", claim.target_attributes_class);
      });
    });
  }

  // The old annotation overrides the field.
  Symbol storage_class() const {
    return annotations.Find(storage_annotation::kClass)
        .value_or(storage_class_name.value_or(Symbol()));
  }
  // Those of the spec and the status that are not empty, each once.
  std::vector<Symbol> AttributesClasses() const;
  // What a quota charges: the larger of `request` and `allocated`, rounded up to a whole byte.
  Amount ChargedSize() const;

  bool operator==(const PersistentVolumeClaim&) const = default;
};

}  // namespace skiff::api
