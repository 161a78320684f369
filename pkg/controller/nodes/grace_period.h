#pragma once

#include "pkg/settings/setting.h"

namespace skiff::controller::nodes {

inline constexpr settings::Setting<Duration> kMonitorGracePeriod{
    {.flag = "node-monitor-grace-period",
     .key = "nodeLifecycle.nodeMonitorGracePeriod",
     .preset = "50s",
     .help = "How long a node that has a Ready condition may stay silent before it is Unknown.",
     .min = 0,
     .configz = "NodeLifecycleController.NodeMonitorGracePeriod"}};

}  // namespace skiff::controller::nodes
