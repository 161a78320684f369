#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct ServiceCidrCondition {
  Symbol type;
  Symbol status;
  Symbol reason;
  Symbol message;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(5, "reason", condition.reason);
    f.Field(6, "message", condition.message);
  }
  bool operator==(const ServiceCidrCondition&) const = default;
};

struct ServiceCidr : Object {
  static inline const Resource kResource{.group = "networking.k8s.io",
                                         .version = "v1",
                                         .plural = "servicecidrs",
                                         .kind = "ServiceCIDR",
                                         .namespaced = false};

  SharedList<Symbol> cidrs;
  std::vector<ServiceCidrCondition> conditions;

  static void Describe(auto& f, auto& range) {
    Object::Describe(f, range);
    f.Nested(2, "spec", [&](auto& spec) { spec.Field(1, "cidrs", range.cidrs); });
    f.Nested(3, "status", [&](auto& status) { status.Field(1, "conditions", range.conditions); });
  }
  bool operator==(const ServiceCidr&) const = default;
};

// Its name is the address.
struct IpAddress : Object {
  static inline const Resource kResource{.group = "networking.k8s.io",
                                         .version = "v1",
                                         .plural = "ipaddresses",
                                         .kind = "IPAddress",
                                         .namespaced = false};
  static constexpr bool kMetadataOnly = true;
};

}  // namespace skiff::api
