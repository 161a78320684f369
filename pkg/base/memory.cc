#include "pkg/base/memory.h"

#include <malloc.h>

namespace skiff {

void TrimHeap() { malloc_trim(0); }

}  // namespace skiff
