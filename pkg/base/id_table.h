#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace skiff {

// A hash table of numbers that stand for things which its owner keeps. It takes about 12 bytes for
// each, and a look-up touches no thing but the one that it finds. Not thread-safe.
class IdTable {
 public:
  using Id = std::uint32_t;
  static constexpr Id kNone = 0;

  // The id with that hash which `matches`, or kNone.
  Id Find(std::uint32_t hash, const auto& matches) const {
    for (size_t at = HomeOf(hash); slots_[at].id != kNone; at = After(at)) {
      if (slots_[at].hash == hash && matches(slots_[at].id)) return slots_[at].id;
    }
    return kNone;
  }

  // REQUIRES: it is not there, and is not kNone.
  void Insert(std::uint32_t hash, Id id);
  // REQUIRES: it is there.
  void Erase(std::uint32_t hash, Id id);
  size_t size() const { return size_; }

 private:
  static constexpr size_t kFewestSlots = 8;

  struct Slot {
    Id id = kNone;
    std::uint32_t hash = 0;
  };

  size_t HomeOf(std::uint32_t hash) const {
    const std::uint32_t spread = hash * 0x9E3779B1U;
    return (spread * slots_.size()) >> 32U;
  }
  size_t After(size_t at) const { return at + 1 == slots_.size() ? 0 : at + 1; }
  void Place(Slot slot);
  void Resize(size_t count);

  // An id lies in the first free slot from its home on. Some slot is always free.
  std::vector<Slot> slots_ = std::vector<Slot>(kFewestSlots);
  size_t size_ = 0;
};

}  // namespace skiff
