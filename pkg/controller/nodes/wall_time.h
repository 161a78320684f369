#pragma once

#include "pkg/base/time.h"

namespace skiff::controller::nodes {

// Saturates, since an object may name any year.
inline Duration Between(Time from, Time to) {
  return FromSeconds(std::chrono::duration<double>(to - from).count());
}

}  // namespace skiff::controller::nodes
