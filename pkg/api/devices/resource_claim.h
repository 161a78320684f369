#pragma once

// Dynamic resource allocation, which is served at this version from 1.34.

#include <cstdint>
#include <vector>

#include "pkg/api/meta.h"
#include "pkg/api/quantity.h"

namespace skiff::api {

// Names the entry of its pod's spec.resourceClaims that a claim was made for.
inline constexpr std::string_view kPodClaimAnnotation = "resource.kubernetes.io/pod-claim-name";

// An entry of status.reservedFor.
struct Reservation {
  Symbol api_group;
  Symbol resource;
  Symbol name;
  Symbol uid;

  static void Describe(auto& f, auto& reservation) {
    f.Field(1, "apiGroup", reservation.api_group);
    f.Field(3, "resource", reservation.resource);
    f.Field(4, "name", reservation.name);
    f.Field(5, "uid", reservation.uid);
  }
  bool is_for_pod() const { return api_group.empty() && resource == "pods"; }
  size_t Hash() const { return uid.Hash(); }
  bool operator==(const Reservation&) const = default;
};

// Only read on the way to a ResourceClaim.
struct DeviceRequest {
  struct Alternative {
    std::string_view device_class;
    std::string_view mode;
    std::int64_t count = 0;

    static void Describe(auto& f, auto& alternative) {
      f.Field(2, "deviceClassName", alternative.device_class);
      f.Field(4, "allocationMode", alternative.mode);
      f.Field(5, "count", alternative.count);
    }
  };

  std::vector<Alternative> alternatives;  // An `exactly` is the only one.
  bool admin_access = false;

  static void Describe(auto& f, auto& request) {
    f.Field(3, "firstAvailable", request.alternatives);
    f.Nested(2, "exactly", [&](auto& exactly) {
      Alternative& only = request.alternatives.emplace_back();
      exactly.Field(1, "deviceClassName", only.device_class);
      exactly.Field(3, "allocationMode", only.mode);
      exactly.Field(4, "count", only.count);
      exactly.Field(5, "adminAccess", request.admin_access);
    });
  }
};

struct ResourceClaim : Object {
  static inline const Resource kResource{.group = "resource.k8s.io",
                                         .version = "v1",
                                         .plural = "resourceclaims",
                                         .kind = "ResourceClaim"};

  Symbol pod_entry;  // kPodClaimAnnotation.
  Amounts devices;   // How many a quota charges, by the name of their class.
  SharedList<Reservation> reservations;
  bool admin_access = false;  // Some request asks for it.
  bool allocated = false;

  static void Describe(auto& f, auto& claim) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, claim.meta);
      meta.Derived(12, "annotations",
                   [&](const MapOf<std::string_view>& all) { claim.KeepAnnotation(all); });
    });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Nested(1, "devices", [&](auto& asked) {
        asked.Derived(1, "requests",
                      [&](const std::vector<DeviceRequest>& all) { claim.KeepRequests(all); });
      });
    });
    f.Nested(3, "status", [&](auto& status) {
      status.Nested(1, "allocation", [&](auto& /*allocation*/) { claim.allocated = true; });
      status.Field(2, "reservedFor", claim.reservations);
    });
  }
  bool operator==(const ResourceClaim&) const = default;

 private:
  void KeepAnnotation(const MapOf<std::string_view>& annotations);
  void KeepRequests(const std::vector<DeviceRequest>& requests);
};

// Only its existence is cached. Its spec is read as JSON when a claim is made of it.
struct ResourceClaimTemplate : Object {
  static inline const Resource kResource{.group = "resource.k8s.io",
                                         .version = "v1",
                                         .plural = "resourceclaimtemplates",
                                         .kind = "ResourceClaimTemplate"};

  bool operator==(const ResourceClaimTemplate&) const = default;
};

}  // namespace skiff::api
