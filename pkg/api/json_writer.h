#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <vector>

#include "pkg/api/field_types.h"
#include "pkg/base/json_writer.h"

namespace skiff::api {

// Writes a struct as a JSON object, as its `Describe` directs.
class JsonWriter {
 public:
  template <Described T>
  static Json Write(const T& value) {
    JsonWriter writer;
    if constexpr (std::derived_from<T, Object>) {
      writer.object_.Set("apiVersion", T::kResource.ApiVersion()).Set("kind", T::kResource.kind);
    }
    T::Describe(writer, value);
    return std::move(writer.object_);
  }

  template <class T>
  void Field(unsigned number, std::string_view name, const T& member) {
    if (member != T()) Required(number, name, member);
  }

  void Required(unsigned /*number*/, std::string_view name, const auto& member) {
    object_.Set(name, Write(member));
  }

  void Nested(unsigned /*number*/, std::string_view name, const auto& describe) {
    JsonWriter writer;
    describe(writer);
    if (writer.object_ != Json::Object()) object_.Set(name, writer.object_);
  }

 private:
  template <std::convertible_to<Json> T>
  static Json Write(const T& value) {
    return value;
  }

  // Always with microseconds: a MicroTime needs them, and the server drops them from a Time.
  static Json Write(Time time) { return FormatMicroTime(time); }

  template <class T>
  static Json Write(const std::optional<T>& value) {
    return value ? Write(*value) : nullptr;
  }

  static Json Write(const StringMap& map) {
    Json object = Json::Object();
    for (const auto& [key, value] : map) object.Set(key, value);
    return object;
  }

  template <class T>
  static Json Write(const std::vector<T>& items) {
    return WriteArray(items);
  }

  template <class T>
  static Json Write(const SharedList<T>& items) {
    return WriteArray(items);
  }

  static Json WriteArray(const auto& items) {
    Json array = Json::Array();
    for (const auto& item : items) array.Append(Write(item));
    return array;
  }

  Json object_ = Json::Object();
};

}  // namespace skiff::api
