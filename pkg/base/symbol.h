#pragma once

#include <compare>
#include <iosfwd>
#include <string>
#include <string_view>

#include "pkg/base/hash.h"
#include "pkg/base/interned.h"

namespace skiff {

// An immutable string in four bytes. Equal symbols share one copy of their text, so that
// copying, hashing and equality are cheap. Making one from text takes a look-up under a lock.
class Symbol {
 public:
  Symbol() = default;
  Symbol(std::string_view text) : text_(text, std::hash<std::string_view>()(text)) {}
  Symbol(const std::string& text) : Symbol(std::string_view(text)) {}
  Symbol(const char* text) : Symbol(std::string_view(text)) {}

  std::string_view view() const { return {text_.data(), text_.size()}; }
  std::string str() const { return std::string(view()); }
  operator std::string_view() const { return view(); }
  bool empty() const { return text_.empty(); }
  size_t Hash() const { return text_.hash(); }

  bool operator==(const Symbol&) const = default;
  bool operator==(std::string_view text) const { return view() == text; }
  bool operator==(const std::string& text) const { return view() == text; }
  bool operator==(const char* text) const { return view() == text; }
  // By text.
  std::strong_ordering operator<=>(const Symbol& other) const { return view() <=> other.view(); }

  // How many distinct texts the process holds.
  static size_t Count() { return interned::Handle<char>::table().size(); }

 private:
  interned::Handle<char> text_;
};

std::ostream& operator<<(std::ostream& out, const Symbol& symbol);

}  // namespace skiff
