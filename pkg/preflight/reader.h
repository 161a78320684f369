#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "pkg/base/json_value.h"
#include "pkg/client/discovery.h"

namespace skiff::preflight {

// Reads objects as JSON values, with the members that skiff's own types leave out.
class Reader {
 public:
  // `client` must outlive it.
  Reader(client::Client& client, const client::Discovery& discovery)
      : client_(client), served_(discovery.Preferred()) {}

  // Shows each object of `resource` ("pods", "jobs.batch"), and keeps none. After a retry it may
  // show one again. A resource that the server lacks has no objects.
  Status ForEach(std::string_view resource, const client::Selection& selection,
                 const std::function<void(const JsonValue&)>& see) const;

  // In the next two, `plural` is that of a built-in resource.
  Result<std::string> CurrentVersion(std::string_view plural) const;
  // Shows the metadata of what has changed since that version. It takes a second.
  Status Replay(std::string_view plural, const std::string& version,
                const std::function<void(api::EventType, const JsonValue&)>& see) const;

 private:
  Result<api::Resource> BuiltIn(std::string_view plural) const;

  client::Client& client_;
  const std::vector<client::ServedResource> served_;
};

// Each is empty for a value of another type.
std::string_view TextOf(const JsonValue& value);
const JsonValue::Array& ItemsOf(const JsonValue& value);

// "namespace/name" or "name"
std::string NameOf(const JsonValue& object);

}  // namespace skiff::preflight
