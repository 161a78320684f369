#include "pkg/client/dynamic.h"

#include "pkg/api/stream.h"
#include "pkg/base/strings.h"
#include "pkg/client/object_requests.h"

namespace skiff::client {
namespace {

// A Deployment that admission has fooled the reference about may have thousands of ReplicaSets.
constexpr size_t kMaxListBytes = size_t{256} << 20U;

Result<Unstructured<api::Object>> DecodeBoth(std::string_view json, const api::ObjectType& type) {
  Result<api::Ptr<api::Object>> typed = type.decode({.format = api::Format::kJson, .bytes = json});
  if (!typed) return typed.error();
  Result<JsonValue> value = JsonValue::Parse(json);
  if (!value) return value.error().In((*typed)->meta.key().ToString());
  Result<Unstructured<api::Object>> object;
  object->json = std::move(*value);
  object->typed = std::move(*typed);
  return object;
}

}  // namespace

Result<Unstructured<api::Object>> DynamicClient::Get(const api::Resource& resource,
                                                     const api::ObjectType& type,
                                                     const api::ObjectKey& key,
                                                     const std::stop_token& stop) const {
  const Result<std::string> path = ObjectPath(resource, key);
  const Result<Reply> reply = path ? rest_.Call({.path = *path}, stop) : path.error();
  if (!reply) return reply.error();
  Result<Unstructured<api::Object>> object = DecodeBoth(reply->body, type);
  if (!object) return object;
  if (Status status = CheckIdentity(object->typed->meta, key); !status.ok()) return status;
  object->connection = reply->connection;
  return object;
}

Result<UnstructuredList> DynamicClient::List(const api::Resource& resource,
                                             const api::ObjectType& type,
                                             const Selection& selection,
                                             const std::stop_token& stop) const {
  const Result<std::string> path = SelectionPath(resource, selection);
  if (!path) return path.error();
  UnstructuredList list;
  const auto keep = [&](api::Encoded item) {
    Result<Unstructured<api::Object>> object = DecodeBoth(item.bytes, type);
    if (object) {
      list.typed.items.push_back(std::move(object->typed));
      list.json.push_back(std::move(object->json));
    }
    return object.status();
  };
  std::unique_ptr<api::ListSplitter> splitter;
  size_t received = 0;
  const auto start_afresh = [&](const ReplyHead& head) {
    list = {.connection = head.connection};
    splitter = api::ListSplitter::For(api::Format::kJson, keep);
    received = 0;
    return Status();
  };
  const auto feed = [&](std::string_view data) {
    received += data.size();
    return received <= kMaxListBytes ? splitter->Feed(data)
                                     : Malformed("the list is larger than the limit of 256 MiB");
  };
  const Status status =
      rest_.Stream({.path = *path}, {.on_head = start_afresh, .on_data = feed}, stop);
  if (!status.ok()) return status;
  const Result<api::ListMeta> meta = splitter->Finish();
  if (!meta) return meta.error();
  if (!meta->next_page.empty()) return Malformed("the list is only a first page");
  list.typed.resource_version = meta->resource_version;
  return list;
}

Result<api::Ptr<api::Object>> DynamicClient::Write(
    std::string_view method, const api::Resource& resource, const api::ObjectType& type,
    const api::ObjectKey& key, const Json& object, std::string_view reason,
    const std::stop_token& stop, std::string_view subresource) const {
  const bool creates = method == "POST";
  const Result<std::string> path =
      creates ? CollectionPath(resource, key.ns) : ObjectPath(resource, key, subresource);
  if (!path) return path.error();
  return CallForObject(
      rest_,
      {.method = method,
       .path = *path,
       .body = object.text(),
       .summary = Summary(creates ? "create" : "update", resource, subresource, key, reason)},
      type, stop);
}

Result<Unstructured<api::Object>> DynamicClient::Replace(
    const api::Resource& resource, const api::ObjectType& type, const api::ObjectKey& key,
    const Json& object, std::string_view reason, const std::stop_token& stop,
    std::string_view subresource) const {
  const Result<std::string> path = ObjectPath(resource, key, subresource);
  if (!path) return path.error();
  const Result<Reply> reply =
      rest_.Call({.method = "PUT",
                  .path = *path,
                  .body = object.text(),
                  .summary = Summary("update", resource, subresource, key, reason)},
                 stop);
  if (!reply) return reply.error();
  if (reply->held_back) return Unstructured<api::Object>();
  return DecodeBoth(reply->body, type);
}

Result<JsonValue> DynamicClient::Rehearse(const api::Resource& resource, const api::ObjectKey& key,
                                          const Json& object, std::string_view reason,
                                          const std::stop_token& stop) const {
  Result<std::string> path = CollectionPath(resource, key.ns);
  if (!path) return path.error();
  AddParameter(*path, "dryRun", "All");
  const Result<Reply> reply = rest_.Call({.method = "POST",
                                          .path = *path,
                                          .body = object.text(),
                                          .summary = Summary("create", resource, {}, key, reason)},
                                         stop);
  if (!reply) return reply.error();
  return reply->held_back ? JsonValue() : JsonValue::Parse(reply->body);
}

}  // namespace skiff::client
