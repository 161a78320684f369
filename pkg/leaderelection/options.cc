#include "pkg/leaderelection/options.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "pkg/base/random.h"
#include "pkg/base/strings.h"

namespace skiff::leaderelection {
namespace {

using settings::Setting;

constexpr Setting<bool> kEnabled{
    {.flag = "leader-elect",
     .key = "leaderElection.leaderElect",
     .preset = "true",
     .help = "Act only while holding a Lease, so that replicas can stand by.",
     .configz = "Generic.LeaderElection.LeaderElect"}};
constexpr Setting<Duration> kLeaseDuration{
    {.flag = "leader-elect-lease-duration",
     .key = "leaderElection.leaseDuration",
     .preset = "15s",
     .help = "How long a standby waits after the last renewal that it saw.",
     .configz = "Generic.LeaderElection.LeaseDuration"}};
constexpr Setting<Duration> kRenewDeadline{
    {.flag = "leader-elect-renew-deadline",
     .key = "leaderElection.renewDeadline",
     .preset = "10s",
     .help = "How long the leader goes on without a successful renewal before it exits.",
     .configz = "Generic.LeaderElection.RenewDeadline"}};
constexpr Setting<Duration> kRetryPeriod{
    {.flag = "leader-elect-retry-period",
     .key = "leaderElection.retryPeriod",
     .preset = "2s",
     .help = "The time between attempts to take or renew the Lease.",
     .configz = "Generic.LeaderElection.RetryPeriod"}};
constexpr Setting<std::string> kLockKind{{.flag = "leader-elect-resource-lock",
                                          .key = "leaderElection.resourceLock",
                                          .preset = "leases",
                                          .help = "The kind of object that serves as the lock.",
                                          .choices = "leases",
                                          .configz = "Generic.LeaderElection.ResourceLock"}};
constexpr Setting<std::string> kNamespace{{.flag = "leader-elect-resource-namespace",
                                           .key = "leaderElection.resourceNamespace",
                                           .preset = "kube-system",
                                           .help = "The namespace of the Lease.",
                                           .configz = "Generic.LeaderElection.ResourceNamespace"}};

Status CheckTimings(const Options& options) {
  const auto given = [](const Setting<Duration>& setting, Duration value) {
    return StrCat("--", setting.row.flag, " (", FormatDuration(value), ")");
  };
  const std::string lease = given(kLeaseDuration, options.lease_duration);
  const std::string renew = given(kRenewDeadline, options.renew_deadline);
  const std::string retry = given(kRetryPeriod, options.retry_period);
  if (options.retry_period <= 0s) return Invalid(retry + " must be greater than zero");
  if (options.lease_duration <= options.renew_deadline) {
    return Invalid(StrCat(lease, " must be greater than ", renew));
  }
  if (options.renew_deadline - options.retry_period / 5 <= options.retry_period) {
    return Invalid(StrCat(renew, " must be greater than 1.2 times ", retry));
  }
  if (options.lease_duration < 1s) return Invalid(lease + " must be at least 1s");
  return {};
}

// A name that the API server refuses would leave a candidate trying for ever.
Status CheckName(const Setting<std::string>& setting, std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-.";
  if (!name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos) return {};
  return Invalid(StrCat("--", setting.row.flag, " (\"", EscapeControls(name),
                        "\") must consist of lower-case letters, digits, '-' and '.'"));
}

std::string NewIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return StrCat(host.data(), "_", NewUuid());
}

}  // namespace

std::vector<settings::AnySetting> Settings() {
  return {kEnabled,  kLeaseDuration, kRenewDeadline, kRetryPeriod,
          kLockKind, kLeaseName,     kNamespace};
}

Result<Options> OptionsFrom(const settings::Values& values) {
  if (!values.Get(kEnabled)) return Options{};
  Options options{.enabled = true,
                  .lease_duration = values.Get(kLeaseDuration),
                  .renew_deadline = values.Get(kRenewDeadline),
                  .retry_period = values.Get(kRetryPeriod),
                  .lease = {.ns = values.Get(kNamespace), .name = values.Get(kLeaseName)},
                  .identity = NewIdentity()};
  for (const Status& status : {CheckTimings(options), CheckName(kLeaseName, options.lease.name),
                               CheckName(kNamespace, options.lease.ns)}) {
    if (!status.ok()) return status;
  }
  return options;
}

client::ClientOptions ClientOptionsFor(const Options& options, client::ClientOptions base) {
  base.qps = -1;
  base.timeout = std::max<Duration>(options.renew_deadline / 2, 1s);
  base.retries = 0;
  base.gate = nullptr;
  base.controller = "leader-election";
  return base;
}

}  // namespace skiff::leaderelection
