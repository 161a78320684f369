#pragma once

#include <cstdint>

#include "pkg/base/symbol.h"

namespace skiff::api {

// It is the name unless that is empty.
struct IntOrString {
  std::int32_t number = 0;
  Symbol name;

  bool operator==(const IntOrString&) const = default;
};

}  // namespace skiff::api
