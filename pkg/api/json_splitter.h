#pragma once

// Finds where JSON values begin and end, without parsing them: RapidJSON cannot pause in the middle
// of a stream. What this cuts out is still parsed, and so checked, by RapidJSON.

#include <cstddef>
#include <string_view>

namespace skiff::api {

// Follows strings and brackets, a byte at a time.
class JsonScanner {
 public:
  // False for a byte of a string, its quotes included.
  bool Step(char byte) {
    if (escaped_) {
      escaped_ = false;
    } else if (in_string_) {
      escaped_ = byte == '\\';
      in_string_ = byte != '"';
    } else if (byte == '"') {
      in_string_ = true;
    } else {
      if (byte == '{' || byte == '[') ++depth_;
      if (byte == '}' || byte == ']') --depth_;
      return true;
    }
    return false;
  }

  // The brackets that are open after the last byte.
  std::ptrdiff_t depth() const { return depth_; }

 private:
  std::ptrdiff_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

// The text of a member's value in the whole object `json`, or empty text.
std::string_view FindMember(std::string_view json, std::string_view key);

}  // namespace skiff::api
