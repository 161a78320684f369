#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pkg/base/json_writer.h"
#include "pkg/base/status.h"

namespace skiff {

// A JSON value that can be edited, for objects with members that we do not know. Nothing is lost on
// the way through: a number keeps its digits. Members are kept in the order of their keys' bytes.
class JsonValue {
 public:
  using Array = std::vector<JsonValue>;
  using Object = std::map<std::string, JsonValue, std::less<>>;

  // Copying, comparing and writing all recurse.
  static constexpr size_t kMaxDepth = 200;

  JsonValue() = default;  // null
  // REQUIRES: `json` is nested no deeper than kMaxDepth.
  JsonValue(const Json& json);

  static Result<JsonValue> Parse(std::string_view text);
  // Without white space.
  Json ToJson() const;

  bool IsNull() const { return std::holds_alternative<std::monostate>(value_); }
  // Each is null for a value of another type.
  const std::string* AsString() const { return std::get_if<std::string>(&value_); }
  const Array* AsArray() const { return std::get_if<Array>(&value_); }
  Array* AsArray() { return std::get_if<Array>(&value_); }
  const Object* AsObject() const { return std::get_if<Object>(&value_); }
  Object* AsObject() { return std::get_if<Object>(&value_); }

  // What is absent reads as null.
  const JsonValue& operator[](std::string_view key) const;
  // The member, added as null if it is absent. Anything but an object becomes an empty one first.
  JsonValue& Edit(std::string_view key);
  // The same, but it returns this object.
  JsonValue& Set(std::string_view key, JsonValue value);
  void Erase(std::string_view key);

  bool operator==(const JsonValue& other) const;

 private:
  // A number, `true` or `false`, as it was spelled.
  struct Literal {
    std::string text;
    bool operator==(const Literal&) const = default;
  };
  class Builder;

  void AppendTo(std::string& out) const;

  std::variant<std::monostate, Literal, std::string, Array, Object> value_;
};

}  // namespace skiff
