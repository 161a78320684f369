#pragma once

#include <string>
#include <vector>

#include "pkg/api/meta.h"
#include "pkg/base/status.h"
#include "pkg/client/rest.h"
#include "pkg/settings/setting.h"

namespace skiff::leaderelection {

inline constexpr settings::Setting<std::string> kLeaseName{
    {.flag = "leader-elect-resource-name",
     .key = "leaderElection.resourceName",
     .preset = "skiff",
     .help = "The name of the Lease. A standalone skiff's default is `kube-controller-manager`.",
     .configz = "Generic.LeaderElection.ResourceName"}};

struct Options {
  bool enabled = false;  // Without it, nothing else is filled in.
  Duration lease_duration{};
  Duration renew_deadline{};
  Duration retry_period{};
  api::ObjectKey lease;
  std::string identity;
};

std::vector<settings::AnySetting> Settings();

// Makes up a new identity. An error names the flags that clash.
Result<Options> OptionsFrom(const settings::Values& values);

// `base` (its User-Agent and content type) as an Elector's own client needs it: short requests,
// and no retries, rate limit or write gate.
client::ClientOptions ClientOptionsFor(const Options& options, client::ClientOptions base);

}  // namespace skiff::leaderelection
