#pragma once

// The few Secrets and the one ConfigMap by which a node that joins comes to trust the cluster.

#include "pkg/api/meta.h"

namespace skiff::api {

struct BootstrapToken : Object {
  static inline const Resource kResource{.version = "v1", .plural = "secrets", .kind = "Secret"};
  static constexpr std::string_view kNamespace = "kube-system";
  static constexpr std::string_view kFieldSelector = "type=bootstrap.kubernetes.io/token";

  Symbol type;
  std::string id;
  std::string secret;
  bool for_signing = false;
  std::optional<Time> expiration;  // Long past, where it is no time at all.

  static void Describe(auto& f, auto& token) {
    Object::Describe(f, token);
    f.Derived(2, "data", [&](const MapOf<Binary>& data) {
      for (const auto& [key, value] : data.entries) token.Keep(key, value.bytes);
    });
    f.Field(3, "type", token.type);
  }
  void Keep(std::string_view key, std::string value);

  // A live read can give a namesake of another type.
  bool IsToken() const { return meta.ns == kNamespace && type == "bootstrap.kubernetes.io/token"; }
  bool HasExpired(Time now) const { return expiration && *expiration <= now; }
  // How long to wait before looking again: at most a day, for the time may be centuries away.
  // REQUIRES: it has an expiration.
  Duration WaitForExpiry(Time now) const;
  bool operator==(const BootstrapToken&) const = default;
};

struct ClusterInfo : Object {
  static inline const Resource kResource{
      .version = "v1", .plural = "configmaps", .kind = "ConfigMap"};
  static constexpr std::string_view kNamespace = "kube-public";
  static constexpr std::string_view kFieldSelector = "metadata.name=cluster-info";

  StringMap data;

  static void Describe(auto& f, auto& info) {
    Object::Describe(f, info);
    f.Field(2, "data", info.data);
  }
  bool operator==(const ClusterInfo&) const = default;
};

}  // namespace skiff::api
