#include "pkg/base/json_writer.h"

#include <rapidjson/memorystream.h>
#include <rapidjson/writer.h>

#include <algorithm>

namespace skiff {
namespace {

struct StringOutput {
  using Ch = char;
  void Put(char letter) { text.push_back(letter); }
  void Flush() {}

  std::string& text;
};

// Each byte that is no part of a UTF-8 character becomes U+FFFD.
std::string AsValidUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    rapidjson::MemoryStream input(text.data(), text.size());
    unsigned code = 0;
    const bool whole = rapidjson::UTF8<>::Decode(input, &code);
    valid += whole ? text.substr(0, input.Tell()) : "\xEF\xBF\xBD";
    text.remove_prefix(whole ? input.Tell() : 1);
  }
  return valid;
}

}  // namespace

void AppendJsonString(std::string& out, std::string_view text) {
  std::string valid;
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0x80; })) {
    valid = AsValidUtf8(text);
    text = valid;
  }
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
