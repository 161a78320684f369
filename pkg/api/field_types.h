#pragma once

// What the readers and the writer share.

#include <algorithm>
#include <concepts>
#include <string_view>
#include <type_traits>
#include <vector>

#include "pkg/api/int_or_string.h"
#include "pkg/api/meta.h"
#include "pkg/api/quantity.h"
#include "pkg/api/template_fingerprint.h"

namespace skiff::api {

template <class T>
concept Described = requires(int& fields, T& value) { T::Describe(fields, value); };

template <class T>
concept SharedCollection =
    std::same_as<T, StringMap> || std::same_as<T, SharedList<typename T::value_type>>;

// Anyone may store a wild time, and that must not make the object unreadable. So both formats read
// it as the nearest one that RFC 3339 can spell.
inline constexpr Time kEarliestTime = std::chrono::sys_days(std::chrono::year(0) / 1 / 1);
inline constexpr Time kLatestTime = std::chrono::sys_days(std::chrono::year(10000) / 1 / 1) - 1s;

// What the readers of one object's parts share.
struct Reading {
  // Two bytes on the wire can stand for a struct of a hundred.
  static constexpr size_t kMaxEntries = 1'000'000;

  void Check(bool read, std::string_view name) {
    if (!read && bad_field.empty()) bad_field = name;
  }

  // False where the reading has to stop.
  bool AddEntries(size_t count) {
    entries += count;
    Check(entries <= kMaxEntries, "lists and maps past the limit of 1000000 entries");
    return bad_field.empty();
  }

  std::string_view bad_field;  // The first that could not be read.
  size_t entries = 0;
};

// The parts of a reader that do not depend on the format.
template <class Reader>
class FieldReader {
 public:
  void Required(unsigned number, std::string_view name, auto& member) {
    reader().Field(number, name, member);
  }

  template <class Keep>
  void Derived(unsigned number, std::string_view name, const Keep& keep) {
    decltype(ParameterOf(&Keep::operator())) value{};
    reader().Field(number, name, value);
    keep(value);
  }

 protected:
  template <class T>
  void ReadShared(unsigned number, std::string_view name, SharedList<T>& member) {
    std::vector<T> items;
    reader().Field(number, name, items);
    member = items;
  }

  void ReadShared(unsigned number, std::string_view name, StringMap& member) {
    MapOf<Symbol> map;
    reader().Field(number, name, map);
    std::vector<StringMap::Entry> entries;
    entries.reserve(map.entries.size());
    for (auto& [key, value] : map.entries)
      entries.push_back({.key = key, .value = std::move(value)});
    member = StringMap(std::move(entries));
  }

 private:
  friend Reader;
  FieldReader() = default;

  template <class Keep, class Parameter>
  static std::remove_cvref_t<Parameter> ParameterOf(void (Keep::*)(Parameter) const);

  Reader& reader() { return static_cast<Reader&>(*this); }
};

}  // namespace skiff::api
