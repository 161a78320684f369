#pragma once

#include <string>

#include "pkg/base/time.h"

namespace skiff {

// Between `base` and `factor` times as much.
Duration Stretch(Duration base, double factor);

// A random (version 4) UUID.
std::string NewUuid();

}  // namespace skiff
