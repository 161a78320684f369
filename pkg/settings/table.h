#pragma once

#include <string>
#include <vector>

#include "pkg/settings/setting.h"

namespace skiff::settings {

// Each flag appears once. A row without a key exists only on the command line.
using Table = std::vector<AnySetting>;

// A value that the user gave.
struct Assignment {
  AnySetting setting;
  Value value;
  std::string origin;  // "FILE:LINE: KEY", or empty for a flag.
};

}  // namespace skiff::settings
