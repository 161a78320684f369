#include "pkg/base/json_writer.h"

#include <rapidjson/writer.h>

namespace skiff {
namespace {

struct StringOutput {
  using Ch = char;
  void Put(char letter) { text.push_back(letter); }
  void Flush() {}

  std::string& text;
};

}  // namespace

void AppendJsonString(std::string& out, std::string_view text) {
  StringOutput output{out};
  rapidjson::Writer<StringOutput>(output).String(text.empty() ? "" : text.data(),
                                                 static_cast<rapidjson::SizeType>(text.size()));
}

Json Json::Object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object = Raw("{}");
  for (const auto& [key, value] : members) object.Set(key, value);
  return object;
}

Json Json::Array(std::initializer_list<Json> items) {
  Json array = Raw("[]");
  for (const Json& item : items) array.Append(item);
  return array;
}

Json Json::Raw(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json& Json::Set(std::string_view key, const Json& value) {
  Reopen();
  AppendJsonString(text_, key);
  text_.append(":").append(value.text_).append("}");
  return *this;
}

Json& Json::Append(const Json& item) {
  Reopen();
  text_.append(item.text_).append("]");
  return *this;
}

void Json::Reopen() {
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
}

}  // namespace skiff
