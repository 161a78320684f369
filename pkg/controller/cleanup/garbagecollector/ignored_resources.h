#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pkg/client/discovery.h"
#include "pkg/settings/setting.h"

namespace skiff::controller::garbagecollector {

// The resources that the collector leaves alone: Events, and those that its settings name.
class IgnoredResources {
 public:
  explicit IgnoredResources(settings::ResourceList entries);

  // An entry may give the plural, the singular or the kind, in either case.
  bool Contains(const api::Resource& resource, std::string_view singular = {}) const;
  // The entries that match nothing, each reported once. A group that is down is not judged.
  std::vector<std::string> TakeUnmatched(const client::Discovery& discovery);

 private:
  settings::ResourceList entries_;
  settings::ResourceList unchecked_;
};

}  // namespace skiff::controller::garbagecollector
