#include "pkg/controller/cleanup/garbagecollector/ignored_resources.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {
namespace {

bool Names(const settings::GroupResource& entry, const api::Resource& resource,
           std::string_view singular) {
  if (entry.group != resource.group) return false;
  const std::string name = ToLower(entry.resource);
  return name == ToLower(resource.plural) || name == singular || name == ToLower(resource.kind);
}

}  // namespace

IgnoredResources::IgnoredResources(settings::ResourceList entries)
    : entries_(entries), unchecked_(std::move(entries)) {
  entries_.push_back({.resource = "events"});
  entries_.push_back({.group = "events.k8s.io", .resource = "events"});
}

bool IgnoredResources::Contains(const api::Resource& resource, std::string_view singular) const {
  return std::ranges::any_of(entries_,
                             [&](const auto& entry) { return Names(entry, resource, singular); });
}

std::vector<std::string> IgnoredResources::TakeUnmatched(const client::Discovery& discovery) {
  std::vector<std::string> unmatched;
  std::erase_if(unchecked_, [&](const settings::GroupResource& entry) {
    const auto is_named = [&](const client::ServedResource& served) {
      return Names(entry, served.resource, served.singular);
    };
    const auto is_its_group = [&](const auto& failure) {
      return api::GroupOf(failure.first) == entry.group;
    };
    if (std::ranges::any_of(discovery.served, is_named)) return true;
    if (std::ranges::any_of(discovery.failed, is_its_group)) return false;
    unmatched.push_back(api::Resource{.group = entry.group, .plural = entry.resource}.Name());
    return true;
  });
  return unmatched;
}

}  // namespace skiff::controller::garbagecollector
