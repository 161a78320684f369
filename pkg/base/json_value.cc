#include "pkg/base/json_value.h"

#include <glog/logging.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "pkg/base/strings.h"

namespace skiff {
namespace {

// Each costs some 100 bytes, however short its text. The API server takes 3 MiB in a request.
constexpr size_t kMaxValues = 1'000'000;

}  // namespace

class JsonValue::Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON calls them statically.
  bool Null() { return Add(std::monostate()); }
  bool Bool(bool truth) { return Add(Literal{truth ? "true" : "false"}); }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    return Add(Literal{{text, size}});
  }
  bool String(const char* text, size_t size, bool /*copy*/) { return Add(std::string(text, size)); }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    key_.assign(text, size);
    return true;
  }
  bool StartObject() { return Add(Object()) && Open(); }
  bool StartArray() { return Add(Array()) && Open(); }
  bool EndObject(size_t /*count*/) { return Close(); }
  bool EndArray(size_t /*count*/) { return Close(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  JsonValue root;

 private:
  bool Add(auto value) {
    if (open_.empty()) {
      last_ = &root;
    } else if (Array* array = open_.back()->AsArray()) {
      last_ = &array->emplace_back();
    } else {
      last_ = &open_.back()->Edit(key_);
    }
    last_->value_ = std::move(value);
    return ++values_ <= kMaxValues;
  }
  bool Open() {
    open_.push_back(last_);
    return open_.size() <= kMaxDepth;
  }
  bool Close() {
    open_.pop_back();
    return true;
  }

  std::vector<JsonValue*> open_;  // Only the innermost grows, so none of them moves.
  JsonValue* last_ = nullptr;
  std::string key_;
  size_t values_ = 0;
};

JsonValue::JsonValue(const Json& json) {
  Result<JsonValue> parsed = Parse(json.text());
  CHECK(parsed) << parsed.error();
  *this = std::move(*parsed);
}

Result<JsonValue> JsonValue::Parse(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  Builder builder;
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, builder);
  if (result.Code() == rapidjson::kParseErrorTermination) {
    return Malformed(
        StrCat("JSON is past the limit of ", kMaxDepth, " levels or ", kMaxValues, " values"));
  }
  // RapidJSON takes a zero byte for the end.
  if (result.IsError() || stream.Tell() < text.size()) {
    return Malformed(StrCat("bad JSON at byte ", stream.Tell()));
  }
  return std::move(builder.root);
}

Json JsonValue::ToJson() const {
  std::string out;
  AppendTo(out);
  return Json::Raw(std::move(out));
}

void JsonValue::AppendTo(std::string& out) const {
  if (const Object* members = AsObject()) {
    out += '{';
    for (const auto& [key, value] : *members) {
      if (out.back() != '{') out += ',';
      AppendJsonString(out, key);
      value.AppendTo(out += ':');
    }
    out += '}';
  } else if (const Array* items = AsArray()) {
    out += '[';
    for (const JsonValue& item : *items) {
      if (out.back() != '[') out += ',';
      item.AppendTo(out);
    }
    out += ']';
  } else if (const std::string* text = AsString()) {
    AppendJsonString(out, *text);
  } else {
    out += IsNull() ? "null" : std::get<Literal>(value_).text;
  }
}

const JsonValue& JsonValue::operator[](std::string_view key) const {
  static const JsonValue kNull;
  const Object* members = AsObject();
  if (members == nullptr) return kNull;
  const auto member = members->find(key);
  return member == members->end() ? kNull : member->second;
}

JsonValue& JsonValue::Edit(std::string_view key) {
  if (AsObject() == nullptr) value_.emplace<Object>();
  return (*AsObject())[std::string(key)];
}

JsonValue& JsonValue::Set(std::string_view key, JsonValue value) {
  Edit(key) = std::move(value);
  return *this;
}

void JsonValue::Erase(std::string_view key) {
  if (Object* members = AsObject()) members->erase(std::string(key));
}

bool JsonValue::operator==(const JsonValue& other) const { return value_ == other.value_; }

}  // namespace skiff
