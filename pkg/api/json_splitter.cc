#include "pkg/api/json_splitter.h"

#include "pkg/base/strings.h"

namespace skiff::api {

std::string_view FindMember(std::string_view json, std::string_view key) {
  const std::string quoted = StrCat('"', key, '"');
  JsonScanner scanner;
  size_t begin = 0;
  bool wanted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const bool in_object = scanner.depth() == 1;
    if (!scanner.Step(json[i])) continue;
    const std::string_view piece = json.substr(begin, i - begin);
    if (in_object && json[i] == ':') {
      wanted = Trim(piece) == quoted;
      begin = i + 1;
    } else if (in_object ? json[i] == ',' || json[i] == '}'
                         : json[i] == '{' && scanner.depth() == 1) {
      if (wanted) return Trim(piece);
      begin = i + 1;
    }
  }
  return {};
}

}  // namespace skiff::api
