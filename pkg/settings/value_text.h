#pragma once

#include <string_view>

#include "pkg/base/status.h"
#include "pkg/settings/setting.h"

namespace skiff::settings {

// Reads a value as it would follow its flag, and checks its range. An error says what is wanted.
Result<Value> ParseValue(const AnySetting& setting, std::string_view text);

// False for "Widget" or "apps/v1", which would silently match nothing.
bool CouldBeServed(const GroupResource& name);

}  // namespace skiff::settings
