#include "pkg/client/object_requests.h"

#include "pkg/api/body.h"
#include "pkg/base/strings.h"
#include "pkg/client/paths.h"

namespace skiff::client {

Result<std::string> CollectionPath(const api::Resource& resource, const Symbol& ns) {
  std::string path = GroupVersionPath(resource.group, resource.version);
  if (resource.namespaced && !ns.empty()) {
    if (!IsPathSegment(ns)) return Invalid(StrCat('"', ns, "\" cannot be a namespace"));
    path += "/namespaces/" + UrlEscape(ns);
  }
  return path + '/' + UrlEscape(resource.plural);
}

Result<std::string> ObjectPath(const api::Resource& resource, const api::ObjectKey& key,
                               std::string_view subresource) {
  if (!IsPathSegment(key.name))
    return Invalid(StrCat('"', key.name, "\" cannot be an object's name"));
  if (resource.namespaced && key.ns.empty())
    return Invalid(StrCat(resource.Name(), " need a namespace"));
  const Result<std::string> collection = CollectionPath(resource, key.ns);
  if (!collection) return collection.error();
  return StrCat(*collection, '/', UrlEscape(key.name), subresource.empty() ? "" : "/", subresource);
}

void AddParameter(std::string& path, std::string_view name, std::string_view value) {
  if (!value.empty()) path += StrCat(path.contains('?') ? '&' : '?', name, '=', UrlEscape(value));
}

Result<std::string> SelectionPath(const api::Resource& resource, const Selection& selection) {
  Result<std::string> path = CollectionPath(resource, selection.ns);
  if (path) {
    AddParameter(*path, "labelSelector", selection.labels);
    AddParameter(*path, "fieldSelector", selection.fields);
  }
  return path;
}

WriteSummary Summary(std::string_view verb, const api::Resource& resource,
                     std::string_view subresource, const api::ObjectKey& key,
                     std::string_view reason) {
  return {.verb = verb,
          .resource = StrCat(resource.plural, subresource.empty() ? "" : "/", subresource),
          .object = key.ToString(),
          .reason = reason};
}

std::string Accept(const Rest& rest, const api::ObjectType& type, bool list) {
  const std::string form = type.metadata_only ? StrCat(";as=PartialObjectMetadata",
                                                       list ? "List" : "", ";g=meta.k8s.io;v=v1")
                                              : "";
  std::string accept;
  if (rest.options().protobuf && !type.json_only)
    accept += StrCat("application/vnd.kubernetes.protobuf", form, ',');
  if (type.metadata_only) accept += StrCat("application/json", form, ',');
  return accept + "application/json";
}

Result<api::Ptr<api::Object>> CallForObject(Rest& rest, Request request,
                                            const api::ObjectType& type,
                                            const std::stop_token& stop) {
  request.accept = Accept(rest, type, false);
  const Result<Reply> reply = rest.Call(request, stop);
  if (!reply) return reply.error();
  if (reply->held_back) return nullptr;
  const Result<api::Format> format = api::FormatOf(reply->content_type);
  const Result<api::Encoded> object = format ? api::Unwrap(*format, reply->body) : format.error();
  return object ? type.decode(*object) : object.error();
}

Status CheckIdentity(const api::ObjectMeta& read, const api::ObjectKey& asked_for) {
  if (read.name == asked_for.name && !read.uid.empty()) return {};
  return Malformed(StrCat("the reply for ", asked_for.ToString(), " has another name, or no UID"));
}

}  // namespace skiff::client
