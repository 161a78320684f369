#include "pkg/base/slabs.h"

#include <mutex>
#include <new>
#include <set>
#include <vector>

namespace skiff::slabs {

decltype(starts) starts;

namespace {

constexpr size_t kSlabUnits = size_t{1} << kOffsetBits;

// A larger block is a slab by itself, and is known by its offset of 0.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMostSharedUnits = 0;  // So that each block is watched.
#else
constexpr size_t kMostSharedUnits = 128;
#endif

// Begins a slab whose blocks all have one size. All are counted in units.
struct Head {
  std::uint16_t block_size = 0;
  std::uint16_t used_blocks = 0;
  std::uint16_t first_free = 0;  // Each free block begins with the offset of the next, or 0.
  std::uint16_t untouched = 1;   // Where the part begins that was never in use.

  bool full() const { return first_free == 0 && size_t{untouched} + block_size > kSlabUnits; }
};
static_assert(sizeof(Head) == kUnit);

// Larger blocks are rare, so their sizes are rounded up to fewer.
size_t UnitsFor(size_t bytes) {
  const size_t units = (bytes + kUnit - 1) / kUnit;
  return units <= 16 ? units : (units + 7) / 8 * 8;
}

class Store {
 public:
  Address Allocate(size_t bytes) {
    const size_t units = UnitsFor(bytes);
    const std::scoped_lock lock(mutex_);
    if (units > kMostSharedUnits) return AddSlab(bytes);

    std::set<Address>& open = open_[units];
    if (open.empty()) {
      const Address added = *open.insert(AddSlab(kSlabUnits * kUnit)).first;
      new (Resolve(added)) Head{.block_size = static_cast<std::uint16_t>(units)};
    }
    // The lowest, so that the others can drain.
    const Address slab = *open.begin();
    Head& head = HeadOf(slab);
    std::uint16_t offset = head.first_free;
    if (offset != 0) {
      head.first_free = *static_cast<std::uint16_t*>(Resolve(slab + offset));
    } else {
      offset = head.untouched;
      head.untouched += head.block_size;
    }
    ++head.used_blocks;
    if (head.full()) open.erase(open.begin());
    return slab + offset;
  }

  void Free(Address address) {
    const Address slab = address & ~kOffsetMask;
    const std::scoped_lock lock(mutex_);
    if (address != slab) {
      Head& head = HeadOf(slab);
      std::set<Address>& open = open_[head.block_size];
      if (head.full()) open.insert(slab);
      new (Resolve(address)) std::uint16_t(head.first_free);
      head.first_free = address & kOffsetMask;
      // The last one stays, for a block that comes and goes.
      if (--head.used_blocks > 0 || open.size() == 1) return;
      open.erase(slab);
    }
    ::operator delete(Resolve(slab));
    spare_numbers_.push_back(slab >> kOffsetBits);
  }

 private:
  static Head& HeadOf(Address slab) { return *static_cast<Head*>(Resolve(slab)); }

  Address AddSlab(size_t bytes) {
    if (spare_numbers_.empty()) {
      if (next_number_ == starts.size()) throw std::bad_alloc();
      spare_numbers_.push_back(next_number_++);
    }
    const Address number = spare_numbers_.back();
    starts[number] = static_cast<std::byte*>(::operator new(bytes));
    spare_numbers_.pop_back();
    return number << kOffsetBits;
  }

  std::mutex mutex_;
  std::array<std::set<Address>, kMostSharedUnits + 1> open_;  // The slabs with room, by block size.
  std::vector<Address> spare_numbers_;
  Address next_number_ = 1;
};

Store& TheStore() {
  // Never destroyed: a static holder of a block may outlive any static store.
  static auto* const kStore = new Store;
  return *kStore;
}

}  // namespace

Address Allocate(size_t bytes) { return TheStore().Allocate(bytes); }

void Free(Address address) { TheStore().Free(address); }

}  // namespace skiff::slabs
