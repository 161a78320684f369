#include "pkg/base/interned.h"

#include <mutex>
#include <new>

#include "pkg/base/id_table.h"
#include "pkg/base/memory.h"

namespace skiff {
namespace {

thread_local size_t bytes_interned = 0;

}  // namespace

size_t BytesInternedByThisThread() { return bytes_interned; }

}  // namespace skiff

namespace skiff::interned {
namespace {

constexpr std::uint32_t kShards = 8;

}  // namespace

struct Table::Shard {
  std::mutex mutex;
  IdTable blocks;
};

Table::Table(ElementType type) : type_(type), shards_(new Shard[kShards]) {}

Table::~Table() = default;

Table::Shard& Table::ShardOf(std::uint32_t hash) const { return shards_[hash % kShards]; }

slabs::Address Table::Make(const void* elements, size_t size, std::uint32_t hash) const {
  const size_t bytes = size * type_.bytes;
  bytes_interned += bytes;
  const bool is_long = size >= Block::kLong;
  const slabs::Address address =
      slabs::Allocate(sizeof(Block) + (is_long ? sizeof(size_t) : 0) + bytes);
  auto* block = new (slabs::Resolve(address))
      Block{.hash = hash & Block::kHashMask,
            .short_size = static_cast<std::uint8_t>(is_long ? Block::kLong : size)};
  if (is_long) new (block + 1) size_t(size);
  type_.copy(elements, size, block->elements());
  return address;
}

slabs::Address Table::Acquire(const void* elements, size_t size, size_t hash) {
  const auto short_hash = static_cast<std::uint32_t>(hash ^ (hash >> 32U)) & Block::kHashMask;
  Shard& shard = ShardOf(short_hash);
  const std::scoped_lock lock(shard.mutex);
  slabs::Address address = shard.blocks.Find(short_hash, [&](slabs::Address candidate) {
    Block& block = Block::At(candidate);
    return block.size() == size && type_.equal(block.elements(), elements, size);
  });
  if (address != IdTable::kNone) {
    Retain(address);
  } else {
    address = Make(elements, size, short_hash);
    shard.blocks.Insert(short_hash, address);
  }
  return address;
}

void Table::Retain(slabs::Address address) noexcept {
  if (address != 0) Block::At(address).holders.fetch_add(1, std::memory_order_relaxed);
}

void Table::Release(slabs::Address address) noexcept {
  Block& block = Block::At(address);
  // The count reaches zero only under the lock, so that Acquire never revives a dying block.
  std::uint32_t holders = block.holders.load(std::memory_order_relaxed);
  while (holders > 1) {
    if (block.holders.compare_exchange_weak(holders, holders - 1, std::memory_order_acq_rel))
      return;
  }
  {
    Shard& shard = ShardOf(block.hash);
    const std::scoped_lock lock(shard.mutex);
    if (block.holders.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
    shard.blocks.Erase(block.hash, address);
  }
  type_.destroy(block.elements(), block.size());
  slabs::Free(address);
}

size_t Table::size() const {
  size_t total = 0;
  for (Shard& shard : std::span(shards_.get(), kShards)) {
    const std::scoped_lock lock(shard.mutex);
    total += shard.blocks.size();
  }
  return total;
}

}  // namespace skiff::interned
