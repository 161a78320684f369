#include "pkg/base/json_reader.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>

#include "pkg/base/strings.h"

namespace skiff {
namespace {

// The API server stores custom resources 10,000 deep, and their managedFields go a little deeper.
constexpr size_t kMaxDepth = 20'000;
// Each costs 16 bytes, however short its text. The API server takes 3 MiB in a request.
constexpr size_t kMaxTokens = 4'000'000;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

const rapidjson::Value& ValueOf(const void* value) {
  static const rapidjson::Value kNull;
  return value == nullptr ? kNull : *static_cast<const rapidjson::Value*>(value);
}

// A token at a time, so that it needs no stack and can stop at a limit.
Status ReadTokens(std::string_view text, rapidjson::Document& document) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  rapidjson::Reader reader;
  reader.IterativeParseInit();
  for (size_t tokens = 1, depth = 0; !reader.IterativeParseComplete(); ++tokens) {
    if (!reader.IterativeParseNext<rapidjson::kParseDefaultFlags>(stream, document)) {
      return Malformed(StrCat("bad JSON at byte ", reader.GetErrorOffset(), ": ",
                              rapidjson::GetParseError_En(reader.GetParseErrorCode())));
    }
    const char last = text[stream.Tell() - 1];
    if (last == '[' || last == '{') ++depth;
    if (last == ']' || last == '}') --depth;
    if (depth > kMaxDepth) {
      return Malformed(StrCat("JSON is nested deeper than the limit of ", kMaxDepth));
    }
    if (tokens > kMaxTokens) {
      return Malformed(StrCat("JSON has more than the limit of ", kMaxTokens, " tokens"));
    }
  }
  // RapidJSON takes a zero byte for the end.
  if (stream.Tell() < text.size()) return Malformed(StrCat("bad JSON at byte ", stream.Tell()));
  return {};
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
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Status status;
  const auto read = [&](rapidjson::Document& target) {
    status = ReadTokens(text, target);
    return status.ok();
  };
  const auto parsed = std::make_shared<rapidjson::Document>();
  parsed->Populate(read);
  if (!status.ok()) return status;
  JsonDocument document;
  document.root_ = std::shared_ptr<const rapidjson::Value>(parsed);
  return document;
}

}  // namespace skiff
