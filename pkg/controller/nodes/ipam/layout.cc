#include "pkg/controller/nodes/ipam/layout.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller::ipam {
namespace {

using Ranges = std::vector<api::Cidr>;

// kube-controller-manager could not take over a larger one.
constexpr int kMaxIpv6BlockBits = 16;

// Leaves out what is no range, and says so in `faults`.
Result<Ranges> ReadRanges(const settings::Values& settings,
                          const settings::Setting<std::string>& setting,
                          std::vector<std::string>& faults) {
  const std::string text = settings.Get(setting);
  const std::string flag = StrCat("--", setting.row.flag);
  Ranges ranges;
  for (const std::string_view part : Split(Trim(text), ',')) {
    const std::optional<api::Cidr> range = api::Cidr::Parse(Trim(part));
    if (!range) {
      faults.push_back(StrCat(flag, ": \"", part, "\" is no range, such as 10.8.0.0/16"));
    } else if (std::ranges::contains(ranges, range->ipv6, &api::Cidr::ipv6)) {
      return Invalid(StrCat(flag, ": has more than one ", range->family(), " range"));
    } else {
      ranges.push_back(*range);
    }
  }
  return ranges;
}

Status CheckMaskFlags(const settings::Values& settings, const Ranges& ranges) {
  const bool general = settings.Get(kMaskSize) != 0;
  if (general && ranges.size() > 1) {
    return Invalid(
        "--node-cidr-mask-size: is for one family; with two, give --node-cidr-mask-size-ipv4 and "
        "--node-cidr-mask-size-ipv6");
  }
  for (const bool ipv6 : {false, true}) {
    const settings::Setting<int>& setting = ipv6 ? kMaskSizeIpv6 : kMaskSizeIpv4;
    if (settings.Get(setting) == 0) continue;
    const std::string flag = StrCat("--", setting.row.flag);
    if (general) return Invalid(flag + ": cannot be combined with --node-cidr-mask-size");
    if (!std::ranges::contains(ranges, ipv6, &api::Cidr::ipv6)) {
      return Invalid(flag + ": --cluster-cidr has no range of that family");
    }
  }
  return {};
}

Result<int> NodePrefix(const settings::Values& settings, const api::Cidr& range) {
  const settings::Setting<int>& of_family = range.ipv6 ? kMaskSizeIpv6 : kMaskSizeIpv4;
  const settings::Setting<int>& setting = settings.Get(kMaskSize) != 0 ? kMaskSize : of_family;
  const int usual = range.ipv6 ? 64 : 24;
  const int prefix = settings.Get(setting) != 0 ? settings.Get(setting) : usual;
  const int longest = range.ipv6 ? std::min(range.prefix + kMaxIpv6BlockBits, 128) : 32;
  if (prefix >= range.prefix && prefix <= longest) return prefix;
  return Invalid(StrCat("--", setting.row.flag, ": is ", prefix, ", but for the range ",
                        range.ToString(), " of --cluster-cidr it must be from ", range.prefix,
                        " to ", longest));
}

}  // namespace

Result<Layout> ReadLayout(const settings::Values& settings) {
  std::vector<std::string> faults;
  const Result<Ranges> ranges = ReadRanges(settings, kClusterCidr, faults);
  if (!ranges) return ranges.error();
  if (!faults.empty()) return Invalid(faults.front());
  if (ranges->empty()) return Invalid("--cluster-cidr: is needed with --allocate-node-cidrs");
  if (Status fit = CheckMaskFlags(settings, *ranges); !fit.ok()) return fit;

  Layout layout;
  for (const api::Cidr& range : *ranges) {
    const Result<int> prefix = NodePrefix(settings, range);
    if (!prefix) return prefix.error();
    layout.pools.push_back({.range = range, .node_prefix = *prefix});
  }
  Result<Ranges> services = ReadRanges(settings, kServiceRange, layout.warnings);
  if (!services) return services.error();
  layout.service_ranges = std::move(*services);
  return layout;
}

}  // namespace skiff::controller::ipam
