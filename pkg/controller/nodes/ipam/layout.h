#pragma once

#include <string>
#include <vector>

#include "pkg/api/networking/cidr.h"
#include "pkg/base/status.h"
#include "pkg/settings/setting.h"

namespace skiff::controller::ipam {

inline constexpr settings::Setting<bool> kAllocate{
    {.flag = "allocate-node-cidrs",
     .key = "nodeIPAM.enabled",
     .preset = "false",
     .help = "Give each node a range for its pods. Without it, the other settings of nodeIPAM are "
             "ignored.",
     .configz = "KubeCloudShared.AllocateNodeCIDRs"}};
inline constexpr settings::Setting<std::string> kClusterCidr{
    {.flag = "cluster-cidr",
     .key = "nodeIPAM.clusterCIDR",
     .help = "The range that nodes get theirs from, or one of each family with a comma.",
     .configz = "KubeCloudShared.ClusterCIDR"}};
inline constexpr settings::Setting<std::string> kServiceRange{
    {.flag = "service-cluster-ip-range",
     .key = "nodeIPAM.serviceCIDR",
     .help = "The Services' range, or one of each family with a comma. No node gets any of it.",
     .configz = "NodeIPAMController.ServiceCIDR"}};
inline constexpr settings::Setting<int> kMaskSize{
    {.flag = "node-cidr-mask-size",
     .key = "nodeIPAM.maskSize",
     .preset = "0",
     .help = "The prefix length of a node's range, in a cluster of one family. 0 leaves it to the "
             "setting of that family.",
     .min = 0,
     .configz = "NodeIPAMController.NodeCIDRMaskSize"}};
inline constexpr settings::Setting<int> kMaskSizeIpv4{
    {.flag = "node-cidr-mask-size-ipv4",
     .key = "nodeIPAM.maskSizeIPv4",
     .preset = "0",
     .help = "The prefix length of a node's IPv4 range. 0 means 24.",
     .min = 0,
     .configz = "NodeIPAMController.NodeCIDRMaskSizeIPv4"}};
inline constexpr settings::Setting<int> kMaskSizeIpv6{
    {.flag = "node-cidr-mask-size-ipv6",
     .key = "nodeIPAM.maskSizeIPv6",
     .preset = "0",
     .help = "The prefix length of a node's IPv6 range. 0 means 64.",
     .min = 0,
     .configz = "NodeIPAMController.NodeCIDRMaskSizeIPv6"}};
inline constexpr settings::Setting<std::string> kAllocatorType{
    {.flag = "cidr-allocator-type",
     .key = "nodeIPAM.allocatorType",
     .preset = "RangeAllocator",
     .help = "How ranges are chosen.",
     .choices = "RangeAllocator",
     .configz = "KubeCloudShared.CIDRAllocatorType"}};

// What those settings say.
struct Layout {
  struct Pool {
    api::Cidr range;
    int node_prefix = 0;
  };
  std::vector<Pool> pools;  // In the order of --cluster-cidr.
  std::vector<api::Cidr> service_ranges;
  std::vector<std::string> warnings;
};

// An error names the flag.
Result<Layout> ReadLayout(const settings::Values& settings);

}  // namespace skiff::controller::ipam
