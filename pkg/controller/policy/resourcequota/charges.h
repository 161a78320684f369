#pragma once

// What an object costs in a quota. It must equal what admission charges, exactly.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "pkg/api/pod.h"
#include "pkg/api/policy/resource_quota.h"

namespace skiff::controller::resourcequota {

using api::Amount;
using Scopes = SharedList<api::LabelRequirement>;

// The sources whose objects are cached as their own types.
inline constexpr std::string_view kPods = "pods";
inline constexpr std::string_view kServices = "services";
inline constexpr std::string_view kVolumeClaims = "persistentvolumeclaims";
inline constexpr std::string_view kResourceClaims = "resourceclaims";
// Any other source is this and a Resource::Name, and its objects are only counted.
inline constexpr std::string_view kCountPrefix = "count/";

// What one name in spec.hard measures.
struct Meter {
  enum class Of : std::uint8_t {
    kObjects,
    kLivePods,
    kRequest,  // Of the resource `subject`, as the next.
    kLimit,
    kLoadBalancers,
    kNodePorts,
    kClaims,  // Of the class `subject`, if there is one, as the next two.
    kStorage,
    kDevices,
  };
  Symbol source;
  Of of = Of::kObjects;
  Symbol subject;

  bool lapses() const { return of == Of::kLivePods || of == Of::kRequest || of == Of::kLimit; }
};

// Nothing for a name that no object is ever charged under.
std::optional<Meter> MeterOf(std::string_view name);

// After this time a terminating pod is charged only as an object.
std::optional<Time> LapseOf(const api::Pod& pod);

// REQUIRES: the objects are of the meter's source.
Amount ChargeOf(const Meter& meter, const Scopes& scopes, const api::Object& object, Time now);

struct Sum {
  Amount total;  // Decimal, and so without the cap of a binary one.
  // The same for any order of the addends. Nothing where all are zero.
  std::optional<Amount::Notation> notation;
};
Sum SumOf(const Meter& meter, const Scopes& scopes, std::span<const api::Ptr<api::Object>> objects,
          Time now);

}  // namespace skiff::controller::resourcequota
