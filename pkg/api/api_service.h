#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

// Named VERSION.GROUP.
struct ApiService : Object {
  static inline const Resource kResource{.group = "apiregistration.k8s.io",
                                         .version = "v1",
                                         .plural = "apiservices",
                                         .kind = "APIService",
                                         .namespaced = false};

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
  bool operator==(const ApiService&) const = default;
};

}  // namespace skiff::api
