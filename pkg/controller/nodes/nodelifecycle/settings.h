#pragma once

#include "pkg/settings/setting.h"

namespace skiff::controller::nodelifecycle {

inline constexpr settings::Setting<Duration> kMonitorPeriod{
    {.flag = "node-monitor-period",
     .key = "nodeLifecycle.nodeMonitorPeriod",
     .preset = "5s",
     .help = "The pause between two checks of all nodes' health.",
     .min = 0.001,
     .configz = "KubeCloudShared.NodeMonitorPeriod"}};

inline constexpr settings::Setting<Duration> kStartupGracePeriod{
    {.flag = "node-startup-grace-period",
     .key = "nodeLifecycle.nodeStartupGracePeriod",
     .preset = "1m0s",
     .help = "How long a node that has no Ready condition may stay silent before it is Unknown.",
     .min = 0,
     .configz = "NodeLifecycleController.NodeStartupGracePeriod"}};

inline constexpr settings::Setting<double> kEvictionRate{
    {.flag = "node-eviction-rate",
     .key = "nodeLifecycle.nodeEvictionRate",
     .preset = "0.1",
     .help = "How many nodes a second may get a NoExecute taint, in each zone.",
     .min = 0,
     .configz = "NodeLifecycleController.NodeEvictionRate"}};

inline constexpr settings::Setting<double> kSecondaryEvictionRate{
    {.flag = "secondary-node-eviction-rate",
     .key = "nodeLifecycle.secondaryNodeEvictionRate",
     .preset = "0.01",
     .help = "How many nodes a second may get a NoExecute taint in a large, partly disrupted zone.",
     .min = 0,
     .configz = "NodeLifecycleController.SecondaryNodeEvictionRate"}};

inline constexpr settings::Setting<int> kLargeZoneSize{
    {.flag = "large-cluster-size-threshold",
     .key = "nodeLifecycle.largeClusterSizeThreshold",
     .preset = "50",
     .help = "A zone with more nodes is large. A smaller one adds no NoExecute taint while it is "
             "partly disrupted.",
     .min = 0,
     .configz = "NodeLifecycleController.LargeClusterSizeThreshold"}};

inline constexpr settings::Setting<double> kUnhealthyZoneShare{
    {.flag = "unhealthy-zone-threshold",
     .key = "nodeLifecycle.unhealthyZoneThreshold",
     .preset = "0.55",
     .help = "The share of not-ready nodes, three at least, that makes a zone partly disrupted.",
     .min = 0,
     .configz = "NodeLifecycleController.UnhealthyZoneThreshold"}};

}  // namespace skiff::controller::nodelifecycle
