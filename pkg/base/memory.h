#pragma once

#include <cstddef>

namespace skiff {

// Gives pages that are no longer in use back to the system.
void TrimHeap();

// The size of all Symbols and SharedLists that this thread was the first to hold, ever.
size_t BytesInternedByThisThread();

}  // namespace skiff
