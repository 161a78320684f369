#pragma once

#include <string>

#include "pkg/base/status.h"

namespace skiff {

constexpr size_t kMaxFileBytes = size_t{16} << 20U;

// The whole of a file of at most kMaxFileBytes. An error names the file.
Result<std::string> ReadFile(const std::string& path);

// `path` as it is meant in the file `beside`: a relative one starts at that file's folder.
std::string ResolvePath(const std::string& path, const std::string& beside);

}  // namespace skiff
