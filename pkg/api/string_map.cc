#include "pkg/api/string_map.h"

#include <algorithm>

namespace skiff::api {

StringMap::StringMap(std::vector<Entry> entries) {
  if (std::ranges::adjacent_find(entries, std::ranges::greater_equal(), &Entry::key) !=
      entries.end()) {
    std::ranges::reverse(entries);
    std::ranges::stable_sort(entries, {}, &Entry::key);
    entries.erase(std::ranges::unique(entries, {}, &Entry::key).begin(), entries.end());
  }
  entries_ = entries;
}

std::optional<Symbol> StringMap::Find(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.key == key) return entry.value;
  }
  return std::nullopt;
}

bool StringMap::Includes(const StringMap& selector) const {
  // Both are sorted, so each search goes on where the last one ended.
  const Entry* next = begin();
  return std::ranges::all_of(selector, [&](const Entry& pair) {
    next = std::find(next, end(), pair);
    return next != end();
  });
}

StringMap StringMap::With(Symbol key, Symbol value) const {
  std::vector<Entry> entries = entries_.ToVector();
  entries.push_back({.key = std::move(key), .value = std::move(value)});
  return StringMap(std::move(entries));
}

StringMap StringMap::Without(std::string_view key) const {
  if (!Has(key)) return *this;
  std::vector<Entry> entries = entries_.ToVector();
  std::erase_if(entries, [&](const Entry& entry) { return entry.key == key; });
  return StringMap(std::move(entries));
}

}  // namespace skiff::api
