#pragma once

// The two types that add resources to discovery. What they add lies outside the metadata, which is
// all that we fetch of them, so every new resourceVersion counts as a change.

#include "pkg/api/meta.h"

namespace skiff::api {

// Named VERSION.GROUP.
struct ApiService : Object {
  static inline const Resource kResource{.group = "apiregistration.k8s.io",
                                         .version = "v1",
                                         .plural = "apiservices",
                                         .kind = "APIService",
                                         .namespaced = false};
  static constexpr bool kMetadataOnly = true;

  // Served by the API server itself, and not by an aggregated server.
  bool automanaged = false;

  static void Describe(auto& f, auto& service) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, service.meta);
      meta.Derived(11, "labels", [&](const StringMap& labels) {
        service.automanaged = labels.Has("kube-aggregator.kubernetes.io/automanaged");
      });
    });
  }
  bool operator==(const ApiService& other) const {
    return meta.resource_version == other.meta.resource_version && meta == other.meta &&
           automanaged == other.automanaged;
  }
};

struct CustomResourceDefinition : Object {
  static inline const Resource kResource{.group = "apiextensions.k8s.io",
                                         .version = "v1",
                                         .plural = "customresourcedefinitions",
                                         .kind = "CustomResourceDefinition",
                                         .namespaced = false};
  static constexpr bool kMetadataOnly = true;

  bool operator==(const CustomResourceDefinition& other) const {
    return meta.resource_version == other.meta.resource_version && meta == other.meta;
  }
};

}  // namespace skiff::api
