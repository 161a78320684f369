#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/api/field_types.h"
#include "pkg/base/base64.h"
#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"

namespace skiff::api {

// Fills a struct from a JSON object, as its `Describe` directs. Null is the same as absent.
class JsonReader : public FieldReader<JsonReader> {
 public:
  // Returns the name of a field that could not be read, or empty text.
  template <class T>
  static std::string_view Read(JsonView object, T& target) {
    Reading reading;
    reading.Check(JsonReader(object, reading).ReadValue(object, target), "the top level");
    return reading.bad_field;
  }

  template <class T>
  void Field(unsigned /*number*/, std::string_view name, T& member) {
    const JsonView json = object_[name];
    if (!json.IsNull()) reading_.Check(ReadValue(json, member), name);
  }

  template <SharedCollection T>
  void Field(unsigned number, std::string_view name, T& member) {
    ReadShared(number, name, member);
  }

  void Nested(unsigned /*number*/, std::string_view name, const auto& describe) {
    const JsonView json = object_[name];
    if (!json.IsNull()) reading_.Check(ReadNested(json, describe), name);
  }

  void Inline(unsigned /*number*/, const auto& describe) { describe(*this); }

 private:
  JsonReader(JsonView object, Reading& reading) : object_(object), reading_(reading) {}

  bool ReadNested(JsonView json, const auto& describe) {
    JsonReader reader(json, reading_);
    describe(reader);
    return json.IsObject();
  }

  template <std::signed_integral T>
  static bool ReadValue(JsonView json, T& value) {
    const auto number = json.Int();
    value = static_cast<T>(number.value_or(0));
    return number == value;
  }

  template <class T>
  bool ReadValue(JsonView json, std::optional<T>& value) {
    return ReadValue(json, value.emplace());
  }

  template <class T>
  bool ReadValue(JsonView json, std::vector<T>& values) {
    const std::vector<JsonView> items = json.Items();
    if (!reading_.AddEntries(items.size())) return false;
    values.reserve(items.size());
    for (const JsonView item : items) {
      if (!ReadValue(item, values.emplace_back())) return false;
    }
    return json.IsArray();
  }

  template <class T>
  bool ReadValue(JsonView json, MapOf<T>& map) {
    const auto members = json.Members();
    if (!reading_.AddEntries(members.size())) return false;
    for (const auto& [key, value] : members) {
      if (!ReadValue(value, map.entries.emplace_back(key, T()).second)) return false;
    }
    return json.IsObject();
  }

  template <Described T>
  bool ReadValue(JsonView json, T& value) {
    return ReadNested(json, [&](JsonReader& reader) { T::Describe(reader, value); });
  }

  static bool ReadValue(JsonView json, bool& value) {
    value = json.Bool().value_or(false);
    return json.Bool().has_value();
  }

  static bool ReadValue(JsonView json, std::string_view& value) {
    value = json.String();
    return json.IsString();
  }

  static bool ReadValue(JsonView json, Symbol& value) {
    value = json.String();
    return json.IsString();
  }

  // A nil value of a map of bytes is null.
  static bool ReadValue(JsonView json, Binary& value) {
    std::optional<std::string> bytes = DecodeBase64(json.String());
    if (bytes) value.bytes = std::move(*bytes);
    return bytes && (json.IsString() || json.IsNull());
  }

  static bool ReadValue(JsonView json, Time& value) {
    const std::string_view text = json.String();
    if (const std::optional<Time> time = ParseTime(text)) {
      value = std::clamp(*time, kEarliestTime, kLatestTime);
      return true;
    }
    // The server spells a year of any size and sign.
    const auto year = ParseNumber<std::int64_t>(text.substr(0, text.find('-', 1))).value_or(0);
    value = year < 0 ? kEarliestTime : kLatestTime;
    return (year < 0 || year > 9999) && text.ends_with('Z');
  }

  static bool ReadValue(JsonView json, IntOrString& value) {
    return json.IsString() ? ReadValue(json, value.name) : ReadValue(json, value.number);
  }

  static bool ReadValue(JsonView json, Quantity& value) { return ReadValue(json, value.text); }

  static bool ReadValue(JsonView json, TemplateFingerprint& value) {
    value = TemplateFingerprint::OfJson(json);
    return json.IsObject();
  }

  JsonView object_;
  Reading& reading_;
};

}  // namespace skiff::api
