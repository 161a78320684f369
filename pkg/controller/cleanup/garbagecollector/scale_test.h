#pragma once

#include <cstdlib>

#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {

// Enough objects that recursion would overflow the stack, and quadratic time would outlast the
// test's time limit. The sanitizers, which are far slower, get fewer. GRAPH_SIZE is for measuring.
inline int Many() {
  if (const char* size = std::getenv("GRAPH_SIZE")) return ParseNumber<int>(size).value();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return 300;
#else
  return 100'000;
#endif
}

}  // namespace skiff::controller::garbagecollector
