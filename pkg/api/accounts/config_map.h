#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

// For live reads. No informer may cache all ConfigMaps with their data.
struct ConfigMap : Object {
  static inline const Resource kResource{
      .version = "v1", .plural = "configmaps", .kind = "ConfigMap"};

  StringMap data;

  static void Describe(auto& f, auto& map) {
    Object::Describe(f, map);
    f.Field(2, "data", map.data);
  }
  bool operator==(const ConfigMap&) const = default;
};

inline constexpr std::string_view kDescriptionAnnotation = "kubernetes.io/description";

// What the pods of a namespace verify the API server with.
struct RootCaConfigMap : ConfigMap {
  static constexpr std::string_view kFieldSelector = "metadata.name=kube-root-ca.crt";
  static constexpr std::string_view kName = kFieldSelector.substr(kFieldSelector.find('=') + 1);

  bool has_description = false;

  static void Describe(auto& f, auto& map) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, map.meta);
      meta.Derived(12, "annotations", [&](const MapOf<std::string_view>& all) {
        for (const auto& [key, value] : all.entries) {
          if (key == kDescriptionAnnotation) map.has_description = !value.empty();
        }
      });
    });
    f.Field(2, "data", map.data);
  }
  bool operator==(const RootCaConfigMap&) const = default;
};

}  // namespace skiff::api
