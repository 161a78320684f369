#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace skiff::server {

struct Reply {
  int code = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

using Query = std::multimap<std::string, std::string>;

// Answers an authorised GET, on any thread. Path and query are decoded.
using Handler = std::function<Reply(std::string_view path, const Query& query)>;

struct Route {
  std::string pattern;  // See PathMatches.
  Handler handler;
};

// `pattern` is a whole path, or the start of one followed by `*`.
inline bool PathMatches(std::string_view pattern, std::string_view path) {
  if (!pattern.ends_with('*')) return path == pattern;
  return path.starts_with(pattern.substr(0, pattern.size() - 1));
}

inline Reply NotFound() { return {.code = 404, .body = "404 page not found\n"}; }

}  // namespace skiff::server
