#include "pkg/controller/policy/scale.h"

#include <utility>

#include "pkg/base/json_reader.h"
#include "pkg/client/paths.h"

namespace skiff::controller::policy {
namespace {

std::string ScalePath(const api::Resource& resource, const api::ObjectKey& key) {
  return StrCat(client::GroupVersionPath(resource.group, resource.version), "/namespaces/",
                UrlEscape(key.ns), '/', UrlEscape(resource.plural), '/', UrlEscape(key.name),
                "/scale");
}

std::optional<std::int32_t> ReplicasIn(JsonView part) {
  const JsonView replicas = part["replicas"];
  const std::int64_t number = replicas.IsNull() ? 0 : replicas.Int().value_or(-1);
  if (number < 0 || number > INT32_MAX) return std::nullopt;
  return static_cast<std::int32_t>(number);
}

}  // namespace

Result<Scale> ReadScale(client::Client& client, const api::Resource& resource,
                        const api::ObjectKey& key, const std::stop_token& stop) {
  if (!client::IsPathSegment(key.name)) {
    return Invalid(StrCat('"', key.name, "\" cannot be an object's name"));
  }
  const Result<client::Reply> reply = client.rest().Call({.path = ScalePath(resource, key)}, stop);
  if (!reply) return reply.error();
  const Result<JsonDocument> document = JsonDocument::Parse(reply->body);
  if (!document) return document.error();
  Result<JsonValue> json = JsonValue::Parse(reply->body);
  if (!json) return json.error();

  const JsonView scale = document->root();
  const std::optional<std::int32_t> wanted = ReplicasIn(scale["spec"]);
  const std::optional<std::int32_t> present = ReplicasIn(scale["status"]);
  if (key.name != scale["metadata"]["name"].String() || !wanted || !present) {
    return Malformed(StrCat("the reply is no Scale of ", key.name));
  }
  return Scale{.uid = scale["metadata"]["uid"].String(),
               .replicas = *wanted,
               .status_replicas = *present,
               .selector = std::string(scale["status"]["selector"].String()),
               .json = std::move(*json)};
}

Status WriteScale(client::Client& client, const api::Resource& resource, const api::ObjectKey& key,
                  const Scale& read, std::int32_t replicas, std::string_view reason,
                  const std::stop_token& stop) {
  JsonValue json = read.json;
  json.Edit("spec").Set("replicas", Json(replicas));
  return client.rest()
      .Call({.method = "PUT",
             .path = ScalePath(resource, key),
             .body = json.ToJson().text(),
             .summary = {.verb = "update",
                         .resource = resource.plural + "/scale",
                         .object = key.ToString(),
                         .reason = reason}},
            stop)
      .status();
}

}  // namespace skiff::controller::policy
