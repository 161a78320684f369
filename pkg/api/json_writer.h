#pragma once

#include <concepts>
#include <optional>
#include <string>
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
    writer.WriteValue(value);
    return Json::Raw(std::move(writer.out_));
  }

  template <class T>
  void Field(unsigned number, std::string_view name, const T& member) {
    if (member != T()) Required(number, name, member);
  }

  void Required(unsigned /*number*/, std::string_view name, const auto& member) {
    WriteName(name);
    WriteValue(member);
  }

  void Nested(unsigned /*number*/, std::string_view name, const auto& describe) {
    const size_t before = out_.size();
    WriteName(name);
    const size_t opening = out_.size();
    out_ += '{';
    describe(*this);
    out_ += '}';
    if (out_.size() == opening + 2) out_.resize(before);
  }

  void Inline(unsigned /*number*/, const auto& describe) { describe(*this); }

 private:
  void Separate() {
    if (out_.back() != '{' && out_.back() != '[') out_ += ',';
  }

  // A field's name needs no escaping.
  void WriteName(std::string_view name) {
    Separate();
    out_.append("\"").append(name).append("\":");
  }

  template <Described T>
  void WriteValue(const T& value) {
    out_ += '{';
    if constexpr (std::derived_from<T, Object>) {
      Required(0, "apiVersion", T::kResource.ApiVersion());
      Required(0, "kind", T::kResource.kind);
    }
    T::Describe(*this, value);
    out_ += '}';
  }

  void WriteValue(const std::string& text) { AppendJsonString(out_, text); }
  void WriteValue(const Symbol& text) { AppendJsonString(out_, text); }
  void WriteValue(std::integral auto value) { out_ += Json(value).text(); }
  // Always with microseconds: a MicroTime needs them, and the server drops them from a Time.
  void WriteValue(Time time) { WriteValue(FormatMicroTime(time)); }

  // Only Field takes one, and so it has a value.
  template <class T>
  void WriteValue(const std::optional<T>& value) {
    WriteValue(value.value());
  }

  void WriteValue(const StringMap& map) {
    out_ += '{';
    for (const auto& [key, value] : map) {
      Separate();
      WriteValue(key);
      out_ += ':';
      WriteValue(value);
    }
    out_ += '}';
  }

  template <class T>
  void WriteValue(const std::vector<T>& items) {
    WriteArray(items);
  }

  template <class T>
  void WriteValue(const SharedList<T>& items) {
    WriteArray(items);
  }

  void WriteArray(const auto& items) {
    out_ += '[';
    for (const auto& item : items) {
      Separate();
      WriteValue(item);
    }
    out_ += ']';
  }

  std::string out_;
};

}  // namespace skiff::api
