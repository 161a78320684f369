// What a ResourceClaim works out as it is decoded, and the decoders.

#include <algorithm>
#include <map>

#include "pkg/api/codec_templates.h"
#include "pkg/api/devices/resource_claim.h"

namespace skiff::api {
namespace {

std::int64_t DevicesOf(const DeviceRequest::Alternative& alternative) {
  constexpr std::int64_t kMostInOneClaim = 32;
  if (alternative.mode == "All") return kMostInOneClaim;
  return alternative.mode == "ExactCount" ? alternative.count : 0;
}

}  // namespace

void ResourceClaim::KeepAnnotation(const MapOf<std::string_view>& annotations) {
  for (const auto& [key, value] : annotations.entries) {
    if (key == kPodClaimAnnotation) pod_entry = value;
  }
}

void ResourceClaim::KeepRequests(const std::vector<DeviceRequest>& requests) {
  std::map<std::string_view, Amount> sums;
  for (const DeviceRequest& request : requests) {
    admin_access = admin_access || request.admin_access;
    std::map<std::string_view, std::int64_t> most;
    for (const DeviceRequest::Alternative& alternative : request.alternatives) {
      std::int64_t& count = most[alternative.device_class];
      count = std::max(count, DevicesOf(alternative));
    }
    for (const auto& [device_class, count] : most) sums[device_class] += Amount::Count(count);
  }
  std::vector<NamedAmount> all;
  all.reserve(sums.size());
  for (const auto& [device_class, sum] : sums) all.push_back({.name = device_class, .amount = sum});
  devices = all;
}

template const ObjectType& TypeOf<ResourceClaim>();
template const ObjectType& TypeOf<ResourceClaimTemplate>();
template Json ToJson(const Reservation&);

}  // namespace skiff::api
