#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "pkg/base/slabs.h"

// The storage behind Symbol and SharedList: arrays that are stored once, however many hold them,
// and freed with their last holder.
namespace skiff::interned {

// Its elements follow it. Most blocks are a few bytes long, so this is kept to 8: the size of a
// long one stands between it and the elements.
struct Block {
  static constexpr std::uint32_t kHashMask = (1U << 24U) - 1;
  static constexpr std::uint32_t kLong = 255;

  [[gnu::always_inline]] static Block& At(slabs::Address address) {
    return *static_cast<Block*>(slabs::Resolve(address));
  }
  [[gnu::always_inline]] size_t size() const {
    return short_size < kLong ? short_size : *reinterpret_cast<const size_t*>(this + 1);
  }
  [[gnu::always_inline]] void* elements() { return this + (short_size < kLong ? 1 : 2); }

  std::atomic<std::uint32_t> holders = 1;
  std::uint32_t hash : 24 = 0;
  std::uint32_t short_size : 8 = kLong;
};
static_assert(sizeof(Block) == sizeof(size_t));

struct ElementType {
  size_t bytes;
  bool (*equal)(const void* a, const void* b, size_t count);
  void (*copy)(const void* from, size_t count, void* to);
  void (*destroy)(void* elements, size_t count);
};

// The blocks of one element type. Thread-safe.
class Table {
 public:
  explicit Table(ElementType type);
  ~Table();

  slabs::Address Acquire(const void* elements, size_t size, size_t hash);
  static void Retain(slabs::Address address) noexcept;
  void Release(slabs::Address address) noexcept;
  size_t size() const;

 private:
  struct Shard;
  Shard& ShardOf(std::uint32_t hash) const;
  slabs::Address Make(const void* elements, size_t size, std::uint32_t hash) const;

  const ElementType type_;
  std::unique_ptr<Shard[]> shards_;  // NOLINT(modernize-avoid-c-arrays): Shard is incomplete here.
};

// A counted reference to the one copy of an array of T. 0 for the empty array.
template <class T>
class Handle {
 public:
  Handle() = default;
  Handle(std::span<const T> elements, size_t hash)
      : address_(elements.empty() ? 0 : table().Acquire(elements.data(), elements.size(), hash)) {}
  Handle(const Handle& other) noexcept : address_(other.address_) { Table::Retain(address_); }
  Handle(Handle&& other) noexcept : address_(std::exchange(other.address_, 0)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(address_, other.address_);
    return *this;
  }
  ~Handle() {
    if (address_ != 0) Release(address_);
  }

  const T* data() const {
    static_assert(alignof(T) <= slabs::kUnit);
    return address_ == 0 ? nullptr : static_cast<const T*>(Block::At(address_).elements());
  }
  size_t size() const { return address_ == 0 ? 0 : Block::At(address_).size(); }
  bool empty() const { return address_ == 0; }
  size_t hash() const { return address_ == 0 ? 0 : Block::At(address_).hash; }
  bool operator==(const Handle&) const = default;

  static Table& table() {
    // Never destroyed: a static holder may outlive any static table.
    static auto* const kTable =
        new Table({.bytes = sizeof(T), .equal = &Equal, .copy = &Copy, .destroy = &Destroy});
    return *kTable;
  }

 private:
  static bool Equal(const void* a, const void* b, size_t count) {
    const auto* first = static_cast<const T*>(a);
    return std::equal(first, first + count, static_cast<const T*>(b));
  }
  static void Copy(const void* from, size_t count, void* to) {
    std::uninitialized_copy_n(static_cast<const T*>(from), count, static_cast<T*>(to));
  }
  static void Destroy(void* elements, size_t count) {
    std::destroy_n(static_cast<T*>(elements), count);
  }
  [[gnu::noinline]] static void Release(slabs::Address address) noexcept {
    table().Release(address);
  }

  slabs::Address address_ = 0;
};

}  // namespace skiff::interned
