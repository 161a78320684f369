#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <unordered_map>
#include <utility>

namespace skiff {

// A map that forgets its least recently used entry once it is full. Not thread-safe.
template <class Key, class Value, class Hash = std::hash<Key>>
class Lru {
 public:
  explicit Lru(size_t capacity) : capacity_(capacity) {}

  // Counts as a use. The result is valid until the next Put or Erase.
  Value* Find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->second;
  }

  Value& Put(const Key& key, Value value) {
    Erase(key);
    if (entries_.size() >= capacity_) Erase(Key(entries_.back().first));
    entries_.emplace_front(key, std::move(value));
    places_.emplace(key, entries_.begin());
    return entries_.front().second;
  }

  void Erase(const Key& key) {
    if (const auto place = places_.extract(key)) entries_.erase(place.mapped());
  }

  // From the least recently used on, until one is not.
  template <class Predicate>
  void EraseOldestWhile(Predicate is_useless) {
    while (!entries_.empty() && is_useless(entries_.back().second))
      Erase(Key(entries_.back().first));
  }

 private:
  using Entries = std::list<std::pair<Key, Value>>;

  size_t capacity_;
  Entries entries_;  // Most recently used first.
  std::unordered_map<Key, typename Entries::iterator, Hash> places_;
};

}  // namespace skiff
