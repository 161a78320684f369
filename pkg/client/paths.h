#pragma once

#include <string>
#include <string_view>

#include "pkg/base/strings.h"

namespace skiff::client {

// Escaping is not enough: the server decodes a path before it splits it.
inline bool IsPathSegment(std::string_view text) {
  return !text.empty() && text != "." && text != ".." &&
         text.find_first_of("/%") == std::string_view::npos;
}

// "/api/v1", "/apis/apps/v1"
inline std::string GroupVersionPath(std::string_view group, std::string_view version) {
  return StrCat(group.empty() ? "/api" : "/apis/", UrlEscape(group), '/', UrlEscape(version));
}

}  // namespace skiff::client
