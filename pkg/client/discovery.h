#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/api/resource.h"
#include "pkg/client/client.h"

namespace skiff::client {

struct ServedResource {
  api::Resource resource;
  std::vector<std::string> verbs;
  std::string singular;
  std::vector<std::string> short_names;

  bool Allows(std::string_view verb) const;
  bool operator==(const ServedResource&) const = default;
};

// What an API server offers. No subresources, and nothing whose name fits no URL.
struct Discovery {
  // Every served version of every resource: groups in the server's order, the core group first,
  // and within a group the preferred version first.
  std::vector<ServedResource> served;
  // The error of each "GROUP/VERSION" whose resources are unknown. Failed never means empty.
  std::map<std::string, std::string> failed;
  // All other versions, also those without a resource.
  std::set<std::string> answered;

  // Each resource once, at the first version that has it.
  std::vector<ServedResource> Preferred() const;
  bool operator==(const Discovery&) const = default;
};

// Asks afresh, in the aggregated form or else the legacy one. Fails only where /api or /apis does.
Result<Discovery> Discover(Client& client, const std::stop_token& stop);

}  // namespace skiff::client
