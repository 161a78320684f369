#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct StorageClass : Object {
  static inline const Resource kResource{.group = "storage.k8s.io",
                                         .version = "v1",
                                         .plural = "storageclasses",
                                         .kind = "StorageClass",
                                         .namespaced = false};

  Time creation_time;
  Symbol provisioner;
  Symbol binding_mode;
  bool is_default = false;

  static void Describe(auto& f, auto& storage_class) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, storage_class.meta);
      meta.Field(8, "creationTimestamp", storage_class.creation_time);
      meta.Derived(12, "annotations", [&](const MapOf<std::string_view>& all) {
        storage_class.is_default = MarksDefault(all);
      });
    });
    f.Field(2, "provisioner", storage_class.provisioner);
    f.Field(7, "volumeBindingMode", storage_class.binding_mode);
  }

  bool waits_for_consumer() const { return binding_mode == "WaitForFirstConsumer"; }
  bool operator==(const StorageClass&) const = default;

 private:
  static bool MarksDefault(const MapOf<std::string_view>& annotations);
};

// Served from 1.34.
struct VolumeAttributesClass : Object {
  static inline const Resource kResource{.group = "storage.k8s.io",
                                         .version = "v1",
                                         .plural = "volumeattributesclasses",
                                         .kind = "VolumeAttributesClass",
                                         .namespaced = false};

  bool operator==(const VolumeAttributesClass&) const = default;
};

}  // namespace skiff::api
