#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

// The storage behind Symbol and SharedList: arrays that are stored once, however many hold them,
// and freed with their last holder.
namespace skiff::interned {

// Its elements follow it in the same allocation. Most blocks are a few bytes long, so the header is
// kept to 16: the size of a long one stands before it.
struct Block {
  static constexpr std::uint32_t kHashMask = (1U << 24U) - 1;
  static constexpr std::uint32_t kLong = 255;

  // With room for `size` elements that take `bytes` in all.
  static Block* Allocate(size_t size, size_t bytes);
  static void Free(Block* block);

  size_t size() const {
    return short_size < kLong ? short_size : *(reinterpret_cast<const size_t*>(this) - 1);
  }

  Block* next = nullptr;  // In its bucket of the table.
  std::atomic<std::uint32_t> holders = 1;
  std::uint32_t hash : 24 = 0;
  std::uint32_t short_size : 8 = kLong;
};

// The blocks of one element type. Thread-safe.
class Table {
 public:
  using Equals = bool (*)(const Block& block, const void* elements);
  using Make = Block* (*)(const void* elements, size_t size);

  Table(Equals equals, Make make);
  ~Table();

  Block* Acquire(const void* elements, size_t size, size_t hash);
  // True where that was the last holder, who then frees the block.
  bool Release(Block* block);
  size_t size() const;

 private:
  struct Shard;
  Shard& ShardOf(std::uint32_t hash) const;

  Equals equals_;
  Make make_;
  std::unique_ptr<Shard[]> shards_;  // NOLINT(modernize-avoid-c-arrays): Shard is incomplete here.
};

// A counted reference to the one copy of an array of T. Null for the empty array.
template <class T>
class Handle {
 public:
  Handle() = default;
  Handle(std::span<const T> elements, size_t hash)
      : block_(elements.empty() ? nullptr
                                : table().Acquire(elements.data(), elements.size(), hash)) {}
  Handle(const Handle& other) : block_(other.block_) {
    if (block_ != nullptr) block_->holders.fetch_add(1, std::memory_order_relaxed);
  }
  Handle(Handle&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Handle() {
    if (block_ != nullptr) Release(block_);
  }

  const T* data() const { return block_ == nullptr ? nullptr : ElementsOf(*block_); }
  size_t size() const { return block_ == nullptr ? 0 : block_->size(); }
  size_t hash() const { return block_ == nullptr ? 0 : block_->hash; }
  bool operator==(const Handle&) const = default;

  static Table& table() {
    // Never destroyed: a static holder may outlive any static table.
    static auto* const kTable = new Table(&Equals, &Make);
    return *kTable;
  }

 private:
  static const T* ElementsOf(const Block& block) {
    static_assert(alignof(T) <= alignof(Block));
    return reinterpret_cast<const T*>(&block + 1);
  }

  static bool Equals(const Block& block, const void* elements) {
    return std::equal(ElementsOf(block), ElementsOf(block) + block.size(),
                      static_cast<const T*>(elements));
  }

  static Block* Make(const void* elements, size_t size) {
    Block* block = Block::Allocate(size, size * sizeof(T));
    std::uninitialized_copy_n(static_cast<const T*>(elements), size,
                              const_cast<T*>(ElementsOf(*block)));
    return block;
  }

  [[gnu::noinline]] static void Release(Block* block) {
    if (!table().Release(block)) return;
    std::destroy_n(ElementsOf(*block), block->size());
    Block::Free(block);
  }

  Block* block_ = nullptr;
};

}  // namespace skiff::interned
