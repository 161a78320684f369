#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/api/field_types.h"
#include "pkg/base/json_reader.h"

namespace skiff::api {

// Fills a struct from a JSON object, as its `Describe` directs. Null is the same as absent.
class JsonReader : public FieldReader<JsonReader> {
 public:
  // Returns the name of a field that could not be read, or empty text.
  template <class T>
  static std::string_view Read(JsonView object, T& target) {
    std::string_view bad_field;
    JsonReader reader(object, bad_field);
    reader.Check(reader.ReadValue(object, target), "the top level");
    return bad_field;
  }

  template <class T>
  void Field(unsigned /*number*/, std::string_view name, T& member) {
    if (const JsonView json = object_[name]; !json.IsNull()) Check(ReadValue(json, member), name);
  }

  template <SharedCollection T>
  void Field(unsigned number, std::string_view name, T& member) {
    ReadShared(number, name, member);
  }

  void Nested(unsigned /*number*/, std::string_view name, const auto& describe) {
    if (const JsonView json = object_[name]; !json.IsNull())
      Check(ReadNested(json, describe), name);
  }

 private:
  JsonReader(JsonView object, std::string_view& bad_field)
      : object_(object), bad_field_(bad_field) {}

  void Check(bool read, std::string_view name) {
    if (!read && bad_field_.empty()) bad_field_ = name;
  }

  bool ReadNested(JsonView json, const auto& describe) {
    JsonReader reader(json, bad_field_);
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
    values.reserve(items.size());
    for (const JsonView item : items) {
      if (!ReadValue(item, values.emplace_back())) return false;
    }
    return json.IsArray();
  }

  template <class T>
  bool ReadValue(JsonView json, MapOf<T>& map) {
    for (const auto& [key, value] : json.Members()) {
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

  static bool ReadValue(JsonView json, Time& value) {
    const std::optional<Time> time = ParseTime(json.String());
    value = time.value_or(Time());
    return time.has_value();
  }

  static bool ReadValue(JsonView json, IntOrString& value) {
    return json.IsString() ? ReadValue(json, value.name) : ReadValue(json, value.number);
  }

  static bool ReadValue(JsonView json, Quantity& value) { return ReadValue(json, value.text); }

  JsonView object_;
  std::string_view& bad_field_;
};

}  // namespace skiff::api
