#include "pkg/preflight/reader.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/client/paths.h"

namespace skiff::preflight {
namespace {

struct Untyped : api::Object {
  JsonValue json;
};

constexpr api::ObjectType kUntyped{
    .decode = [](api::Encoded encoded) -> Result<api::Ptr<api::Object>> {
      Result<JsonValue> json = JsonValue::Parse(encoded.bytes);
      if (!json) return json.error();
      auto object = std::make_shared<Untyped>();
      object->json = std::move(*json);
      return api::Ptr<api::Object>(std::move(object));
    },
    .json_only = true};

}  // namespace

Status Reader::ForEach(std::string_view resource, const client::Selection& selection,
                       const std::function<void(const JsonValue&)>& see) const {
  const auto served = std::ranges::find(
      served_, resource, [](const client::ServedResource& each) { return each.resource.Name(); });
  if (served == served_.end()) return {};
  const auto keep = [&](const api::Ptr<api::Object>& object) {
    see(static_cast<const Untyped&>(*object).json);
    return api::Ptr<api::Object>();
  };
  return client_.List(served->resource, kUntyped, {.selection = selection, .keep = keep}, {})
      .status();
}

Result<JsonValue> Reader::Get(std::string_view plural, std::string_view object) const {
  // Built-in groups come first.
  const auto served = std::ranges::find(
      served_, plural, [](const client::ServedResource& each) { return each.resource.plural; });
  const std::vector<std::string_view> names = Split(object, '/');
  if (served == served_.end() || names.size() != (served->resource.namespaced ? 2U : 1U) ||
      !std::ranges::all_of(names, client::IsPathSegment)) {
    return Invalid(StrCat("the server can have no ", plural, ' ', object));
  }
  const std::string path =
      StrCat(client::GroupVersionPath(served->resource.group, served->resource.version),
             names.size() == 2 ? "/namespaces/" + UrlEscape(names[0]) : "", '/', UrlEscape(plural),
             '/', UrlEscape(names.back()));
  const Result<client::Reply> reply = client_.rest().Call({.path = path}, {});
  return reply ? JsonValue::Parse(reply->body) : reply.error();
}

std::string_view TextOf(const JsonValue& value) {
  const std::string* const text = value.AsString();
  return text == nullptr ? std::string_view() : *text;
}

const JsonValue::Array& ItemsOf(const JsonValue& value) {
  static const JsonValue::Array kNone;
  return value.AsArray() == nullptr ? kNone : *value.AsArray();
}

std::string NameOf(const JsonValue& object) {
  const std::string_view ns = TextOf(object["metadata"]["namespace"]);
  return StrCat(ns, ns.empty() ? "" : "/", TextOf(object["metadata"]["name"]));
}

}  // namespace skiff::preflight
