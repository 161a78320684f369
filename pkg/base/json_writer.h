#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace skiff {

// Quoted and escaped.
void AppendJsonString(std::string& out, std::string_view text);

// JSON text, built so that strings are always escaped:
//   Json::Object({{"metadata", Json::Object({{"uid", uid}, {"finalizers", nullptr}})}})
class Json {
 public:
  Json(std::nullptr_t) : text_("null") {}
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  Json(Number number) : text_(std::to_string(number)) {}
  template <std::same_as<bool> Bool>
  Json(Bool truth) : text_(truth ? "true" : "false") {}
  template <std::convertible_to<std::string_view> Text>
    requires(!std::is_null_pointer_v<Text>)
  Json(const Text& text) {
    AppendJsonString(text_, text);
  }

  static Json Object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json Array(std::initializer_list<Json> items = {});
  template <class Range>
  static Json ArrayOf(const Range& items) {
    Json array = Array();
    for (const auto& item : items) array.Append(item);
    return array;
  }
  // REQUIRES: `text` is JSON.
  static Json Raw(std::string text);

  // REQUIRES: this is an object without that key.
  Json& Set(std::string_view key, const Json& value);
  // REQUIRES: this is an array.
  Json& Append(const Json& item);

  const std::string& text() const { return text_; }
  bool operator==(const Json&) const = default;

 private:
  Json() = default;
  void Reopen();

  std::string text_;
};

}  // namespace skiff
