#include "pkg/base/interned.h"

#include <mutex>
#include <new>
#include <vector>

#include "pkg/base/memory.h"

namespace skiff {
namespace {

thread_local size_t bytes_interned = 0;

}  // namespace

size_t BytesInternedByThisThread() { return bytes_interned; }

}  // namespace skiff

namespace skiff::interned {
namespace {

constexpr std::uint32_t kShardBits = 3;
constexpr std::uint32_t kShards = 1U << kShardBits;
constexpr size_t kFewestBuckets = 16;

}  // namespace

Block* Block::Allocate(size_t size, size_t bytes) {
  bytes_interned += bytes;
  const bool is_long = size >= kLong;
  auto* memory =
      static_cast<size_t*>(::operator new((is_long ? sizeof(size_t) : 0) + sizeof(Block) + bytes));
  if (is_long) *memory++ = size;
  return new (memory) Block{.short_size = static_cast<std::uint8_t>(is_long ? kLong : size)};
}

void Block::Free(Block* block) {
  ::operator delete(reinterpret_cast<size_t*>(block) - (block->short_size == kLong ? 1 : 0));
}

struct Table::Shard {
  Block*& Bucket(std::uint32_t hash) {
    return buckets[(hash >> kShardBits) & (buckets.size() - 1)];
  }

  void Link(Block* block) { block->next = std::exchange(Bucket(block->hash), block); }

  void Resize(size_t count) {
    for (Block* block : std::exchange(buckets, std::vector<Block*>(count))) {
      while (block != nullptr) Link(std::exchange(block, block->next));
    }
  }

  std::mutex mutex;
  std::vector<Block*> buckets = std::vector<Block*>(kFewestBuckets);  // A power of two.
  size_t size = 0;
};

Table::Table(Equals equals, Make make)
    : equals_(equals), make_(make), shards_(new Shard[kShards]) {}

Table::~Table() = default;

Table::Shard& Table::ShardOf(std::uint32_t hash) const { return shards_[hash % kShards]; }

Block* Table::Acquire(const void* elements, size_t size, size_t hash) {
  const auto short_hash = static_cast<std::uint32_t>(hash ^ (hash >> 32U)) & Block::kHashMask;
  Shard& shard = ShardOf(short_hash);
  const std::scoped_lock lock(shard.mutex);
  for (Block* block = shard.Bucket(short_hash); block != nullptr; block = block->next) {
    if (block->hash == short_hash && block->size() == size && equals_(*block, elements)) {
      block->holders.fetch_add(1, std::memory_order_relaxed);
      return block;
    }
  }
  Block* block = make_(elements, size);
  block->hash = short_hash & Block::kHashMask;
  if (++shard.size > shard.buckets.size()) shard.Resize(2 * shard.buckets.size());
  shard.Link(block);
  return block;
}

bool Table::Release(Block* block) {
  // The count reaches zero only under the lock, so that Acquire never revives a dying block.
  std::uint32_t holders = block->holders.load(std::memory_order_relaxed);
  while (holders > 1) {
    if (block->holders.compare_exchange_weak(holders, holders - 1, std::memory_order_acq_rel)) {
      return false;
    }
  }
  Shard& shard = ShardOf(block->hash);
  const std::scoped_lock lock(shard.mutex);
  if (block->holders.fetch_sub(1, std::memory_order_acq_rel) > 1) return false;
  Block** link = &shard.Bucket(block->hash);
  while (*link != block) link = &(*link)->next;
  *link = block->next;
  if (--shard.size < shard.buckets.size() / 8 && shard.buckets.size() > kFewestBuckets) {
    shard.Resize(shard.buckets.size() / 2);
  }
  return true;
}

size_t Table::size() const {
  size_t total = 0;
  for (Shard& shard : std::span(shards_.get(), kShards)) {
    const std::scoped_lock lock(shard.mutex);
    total += shard.size;
  }
  return total;
}

}  // namespace skiff::interned
