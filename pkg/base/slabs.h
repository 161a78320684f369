#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Memory whose addresses take four bytes, and whose small blocks have no header. Cached objects
// consist mostly of such addresses. Thread-safe.
namespace skiff::slabs {

// A slab's number, and a count of units into it. Never 0.
using Address = std::uint32_t;

inline constexpr size_t kUnit = 8;  // Also the alignment.
inline constexpr unsigned kOffsetBits = 11;
inline constexpr Address kOffsetMask = (1U << kOffsetBits) - 1;

// By number. Only the part in use is resident.
extern std::array<std::byte*, size_t{1} << (32 - kOffsetBits)> starts;

// Throws std::bad_alloc as `new` does, and past two million slabs, which hold 2 to 32 GiB.
Address Allocate(size_t bytes);
void Free(Address address);

[[gnu::always_inline]] inline void* Resolve(Address address) {
  return starts[address >> kOffsetBits] + ((address & kOffsetMask) * kUnit);
}

}  // namespace skiff::slabs
