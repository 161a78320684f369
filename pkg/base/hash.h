#pragma once

#include <concepts>
#include <cstddef>
#include <functional>

// A type with a member `size_t Hash() const` can be a key of any unordered container.
template <class T>
  requires requires(const T& value) {
    { value.Hash() } -> std::same_as<size_t>;
  }
struct std::hash<T> {  // NOLINT(bugprone-std-namespace-modification): for our own types.
  size_t operator()(const T& value) const noexcept { return value.Hash(); }
};

namespace skiff {

template <class... Parts>
size_t HashOf(const Parts&... parts) {
  size_t hash = 0;
  ((hash = ((hash ^ (hash >> 29U)) + std::hash<Parts>()(parts)) * 0x9E3779B97F4A7C15U), ...);
  return hash;
}

}  // namespace skiff
