#include "pkg/base/json_reader.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include "pkg/base/strings.h"

namespace skiff {
namespace {

const rapidjson::Value& ValueOf(const void* value) {
  static const rapidjson::Value kNull;
  return value == nullptr ? kNull : *static_cast<const rapidjson::Value*>(value);
}

}  // namespace

bool JsonView::IsNull() const { return ValueOf(value_).IsNull(); }
bool JsonView::IsString() const { return ValueOf(value_).IsString(); }
bool JsonView::IsArray() const { return ValueOf(value_).IsArray(); }
bool JsonView::IsObject() const { return ValueOf(value_).IsObject(); }

JsonView JsonView::operator[](std::string_view key) const {
  if (!IsObject()) return {};
  for (const auto& member : ValueOf(value_).GetObject()) {
    if (JsonView(&member.name).String() == key) return JsonView(&member.value);
  }
  return {};
}

std::string_view JsonView::String() const {
  const rapidjson::Value& value = ValueOf(value_);
  return value.IsString() ? std::string_view(value.GetString(), value.GetStringLength()) : "";
}

std::optional<std::int64_t> JsonView::Int() const {
  const rapidjson::Value& value = ValueOf(value_);
  return value.IsInt64() ? std::optional(value.GetInt64()) : std::nullopt;
}

std::optional<bool> JsonView::Bool() const {
  const rapidjson::Value& value = ValueOf(value_);
  return value.IsBool() ? std::optional(value.GetBool()) : std::nullopt;
}

std::vector<JsonView> JsonView::Items() const {
  std::vector<JsonView> items;
  if (!IsArray()) return items;
  for (const auto& item : ValueOf(value_).GetArray()) items.push_back(JsonView(&item));
  return items;
}

std::vector<std::pair<std::string_view, JsonView>> JsonView::Members() const {
  std::vector<std::pair<std::string_view, JsonView>> members;
  if (!IsObject()) return members;
  for (const auto& member : ValueOf(value_).GetObject()) {
    members.emplace_back(JsonView(&member.name).String(), JsonView(&member.value));
  }
  return members;
}

Result<JsonDocument> JsonDocument::Parse(std::string_view text) {
  const auto parsed = std::make_shared<rapidjson::Document>();
  parsed->Parse<rapidjson::kParseIterativeFlag>(text.empty() ? "" : text.data(), text.size());
  if (parsed->HasParseError()) {
    return Malformed(StrCat("bad JSON at byte ", parsed->GetErrorOffset(), ": ",
                            rapidjson::GetParseError_En(parsed->GetParseError())));
  }
  JsonDocument document;
  document.root_ = std::shared_ptr<const rapidjson::Value>(parsed);
  return document;
}

}  // namespace skiff
