#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct LeaseSpec {
  Symbol holder;
  std::int32_t duration_seconds = 0;
  std::int32_t transitions = 0;
  std::optional<Time> acquire_time;
  std::optional<Time> renew_time;

  static void Describe(auto& f, auto& spec) {
    f.Required(1, "holderIdentity", spec.holder);
    f.Field(2, "leaseDurationSeconds", spec.duration_seconds);
    f.Field(3, "acquireTime", spec.acquire_time);
    f.Field(4, "renewTime", spec.renew_time);
    f.Required(5, "leaseTransitions", spec.transitions);
  }
  bool operator==(const LeaseSpec&) const = default;
};

struct Lease : WholeObject {
  static inline const Resource kResource{
      .group = "coordination.k8s.io", .version = "v1", .plural = "leases", .kind = "Lease"};

  // Each node renews one every 10 s, and nothing waits for a single renewal.
  static constexpr Duration kBatchPeriod = 100ms;

  LeaseSpec spec;

  static void Describe(auto& f, auto& lease) {
    WholeObject::Describe(f, lease);
    f.Field(2, "spec", lease.spec);
  }
  bool operator==(const Lease&) const = default;
};

}  // namespace skiff::api
