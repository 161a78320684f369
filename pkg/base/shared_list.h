#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "pkg/base/hash.h"
#include "pkg/base/interned.h"

namespace skiff {

// An immutable list in four bytes. Equal lists share one copy, as the pods of a
// Deployment do their owners and tolerations. T needs == and a hash.
template <class T>
class SharedList {
 public:
  using value_type = T;
  using const_iterator = const T*;

  SharedList() = default;
  explicit SharedList(std::span<const T> items) : items_(items, HashAll(items)) {}
  SharedList(const std::vector<T>& items) : SharedList(std::span<const T>(items)) {}
  SharedList(std::initializer_list<T> items) : SharedList(std::span<const T>(items)) {}

  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + size(); }
  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  const T& operator[](size_t index) const { return begin()[index]; }
  std::vector<T> ToVector() const { return {begin(), end()}; }

  size_t Hash() const { return items_.hash(); }
  bool operator==(const SharedList&) const = default;

 private:
  static size_t HashAll(std::span<const T> items) {
    size_t hash = 0;
    for (const T& item : items) hash = HashOf(hash, item);
    return hash;
  }

  interned::Handle<T> items_;
};

}  // namespace skiff
