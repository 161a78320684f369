#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/json_writer.h"
#include "pkg/base/status.h"
#include "pkg/settings/table.h"

namespace skiff::settings {

inline constexpr std::string_view kConfigVersion = "skiff/v1alpha1";
inline constexpr size_t kMaxConfigBytes = size_t{1} << 20U;

// Reads the YAML or JSON `text` of the config file at `path`. An error names file, line and key.
Result<std::vector<Assignment>> ParseConfig(const Table& table, const std::string& text,
                                            const std::string& path);

// A config file that gives every setting its value in `values`, wherever it is saved.
std::string PrintConfig(const Table& table, const Values& values);

// The body of /configz: the settings as kube-controller-manager names them, and as our file does.
Json RenderConfigz(const Table& table, const Values& values);

}  // namespace skiff::settings
