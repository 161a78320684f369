#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "pkg/base/shared_list.h"
#include "pkg/base/symbol.h"

namespace skiff::api {

// Labels, annotations or a Service's selector. Immutable, sorted by key, and shared by all who
// hold an equal one.
class StringMap {
 public:
  struct Entry {
    Symbol key;
    Symbol value;
    size_t Hash() const { return HashOf(key, value); }
    bool operator==(const Entry&) const = default;
  };
  using value_type = Entry;
  using const_iterator = const Entry*;

  StringMap() = default;
  // Of a repeated key, the last entry counts.
  explicit StringMap(std::vector<Entry> entries);
  StringMap(std::initializer_list<Entry> entries) : StringMap(std::vector<Entry>(entries)) {}

  std::optional<Symbol> Find(std::string_view key) const;
  // Empty where the key is absent.
  Symbol Get(std::string_view key) const { return Find(key).value_or(Symbol()); }
  bool Has(std::string_view key) const { return Find(key).has_value(); }
  // Whether every pair of `selector` is here. True for an empty one.
  bool Includes(const StringMap& selector) const;

  StringMap With(Symbol key, Symbol value) const;
  StringMap Without(std::string_view key) const;

  const Entry* begin() const { return entries_.begin(); }
  const Entry* end() const { return entries_.end(); }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  size_t Hash() const { return entries_.Hash(); }
  bool operator==(const StringMap&) const = default;

 private:
  SharedList<Entry> entries_;
};

}  // namespace skiff::api
