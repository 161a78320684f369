#include "pkg/preflight/reader.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::preflight {
namespace {

struct Untyped : api::Object {
  JsonValue json;
};

Result<api::Ptr<api::Object>> DecodeUntyped(api::Encoded encoded) {
  Result<JsonValue> json = JsonValue::Parse(encoded.bytes);
  if (!json) return json.error();
  auto object = std::make_shared<Untyped>();
  object->json = std::move(*json);
  return api::Ptr<api::Object>(std::move(object));
}

constexpr api::ObjectType kUntyped{.decode = DecodeUntyped, .json_only = true};
constexpr api::ObjectType kUntypedMetadata{
    .decode = DecodeUntyped, .metadata_only = true, .json_only = true};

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

Result<api::Resource> Reader::BuiltIn(std::string_view plural) const {
  // Built-in groups come first.
  const auto served = std::ranges::find(
      served_, plural, [](const client::ServedResource& each) { return each.resource.plural; });
  if (served == served_.end()) return Invalid(StrCat("the server has no ", plural));
  return served->resource;
}

Result<std::string> Reader::CurrentVersion(std::string_view plural) const {
  const Result<api::Resource> resource = BuiltIn(plural);
  if (!resource) return resource.error();
  return client_.ReadVersion(*resource, {}, client::Client::Source::kStorage, {});
}

Status Reader::Replay(std::string_view plural, const std::string& version,
                      const std::function<void(api::EventType, const JsonValue&)>& see) const {
  const Result<api::Resource> resource = BuiltIn(plural);
  if (!resource) return resource.error();
  const auto on_event = [&](const client::WatchEvent& event) {
    if (event.object) see(event.type, static_cast<const Untyped&>(*event.object).json);
  };
  return client_.Watch(*resource, kUntypedMetadata, {.resource_version = version, .timeout = 1s},
                       on_event, {});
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
