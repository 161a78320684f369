#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/settings/table.h"

namespace skiff::settings {

// Reads a command line, without the program's name, in the syntax of Kubernetes' components. The
// result has each flag once: the last value, or for a list all of them. Not thread-safe.
Result<std::vector<Assignment>> ParseFlags(const Table& table,
                                           std::span<const std::string> arguments);

// "bool", "duration", "path", …
std::string_view TypeName(const AnySetting& setting);
// "1 to 50", "text, json", or empty text where any value of the type will do.
std::string AllowedValues(const AnySetting& setting);

// The list of flags for --help.
std::string DescribeFlags(const Table& table);

}  // namespace skiff::settings
