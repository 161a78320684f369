#pragma once

#include <string>
#include <string_view>

namespace skiff::api {

// A collection of objects, at one version.
struct Resource {
  std::string group;  // Empty for the core group.
  std::string version;
  std::string plural;
  std::string kind;
  bool namespaced = true;

  // "v1", "apps/v1"
  std::string ApiVersion() const { return group.empty() ? version : group + "/" + version; }
  // "pods", "deployments.apps": the same at every version.
  std::string Name() const { return group.empty() ? plural : plural + "." + group; }

  auto operator<=>(const Resource&) const = default;
};

// "apps" of "apps/v1", and empty text of "v1".
inline std::string_view GroupOf(std::string_view api_version) {
  const size_t slash = api_version.find('/');
  return api_version.substr(0, slash == std::string_view::npos ? 0 : slash);
}

}  // namespace skiff::api
