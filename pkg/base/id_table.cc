#include "pkg/base/id_table.h"

#include <algorithm>
#include <utility>

namespace skiff {

void IdTable::Insert(std::uint32_t hash, Id id) {
  if (++size_ * 5 > slots_.size() * 4) Resize(slots_.size() * 3 / 2);
  Place({.id = id, .hash = hash});
}

void IdTable::Erase(std::uint32_t hash, Id id) {
  size_t gap = HomeOf(hash);
  while (slots_[gap].id != id) gap = After(gap);
  // A search ends at a free slot, so whatever was placed past the gap moves into it.
  for (size_t at = After(gap); slots_[at].id != kNone; at = After(at)) {
    const size_t home = HomeOf(slots_[at].hash);
    const bool at_home_after_gap = gap < at ? gap < home && home <= at : gap < home || home <= at;
    if (!at_home_after_gap) slots_[std::exchange(gap, at)] = slots_[at];
  }
  slots_[gap] = {};
  if (--size_ * 8 < slots_.size()) Resize(std::max(kFewestSlots, slots_.size() / 2));
}

void IdTable::Place(Slot slot) {
  size_t at = HomeOf(slot.hash);
  while (slots_[at].id != kNone) at = After(at);
  slots_[at] = slot;
}

void IdTable::Resize(size_t count) {
  if (count == slots_.size()) return;
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(count))) {
    if (slot.id != kNone) Place(slot);
  }
}

}  // namespace skiff
