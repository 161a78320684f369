#pragma once

// The subresource /scale, of whatever resource has one.

#include <cstdint>
#include <string>
#include <string_view>

#include "pkg/base/json_value.h"
#include "pkg/client/client.h"

namespace skiff::controller::policy {

struct Scale {
  Symbol uid;
  std::int32_t replicas = 0;
  std::int32_t status_replicas = 0;
  std::string selector;
  JsonValue json;
};

// Both look in the key's namespace, and so never reach an object of the cluster's scope.
Result<Scale> ReadScale(client::Client& client, const api::Resource& resource,
                        const api::ObjectKey& key, const std::stop_token& stop);
// With the UID and resourceVersion of `read`.
Status WriteScale(client::Client& client, const api::Resource& resource, const api::ObjectKey& key,
                  const Scale& read, std::int32_t replicas, std::string_view reason,
                  const std::stop_token& stop);

}  // namespace skiff::controller::policy
