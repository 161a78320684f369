#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "pkg/explain/cluster.h"

namespace skiff::explain {

struct Stored {
  const api::Resource* resource;
  std::string json;  // Empty where the resource is forbidden.
};

// A cluster of one namespace, whose lists ignore their selectors.
inline Source SourceOf(const std::vector<Stored>& objects, const std::string& metrics = "") {
  const auto list = [objects](const api::Resource& resource, const client::Selection&,
                              const Source::OnObject& take) {
    for (const Stored& object : objects) {
      if (*object.resource != resource) continue;
      Status status = object.json.empty() ? Status(ApiError{.code = 403}) : take(object.json);
      if (!status.ok()) return status;
    }
    return Status();
  };
  const auto get = [list](const api::Resource& resource, const api::ObjectKey& key, bool) {
    Result<std::string> found =
        Status(ApiError{.code = 404, .reason = "NotFound", .name = key.name.str()});
    const Status listed = list(resource, {}, [&](std::string_view json) {
      if (JsonDocument::Parse(json).value()["metadata"]["name"].String() == key.name.view())
        found = std::string(json);
      return Status();
    });
    return listed.ok() ? found : listed;
  };
  return {.get = get, .list = list, .metrics = [metrics] { return metrics; }};
}

}  // namespace skiff::explain
