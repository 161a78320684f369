#include "pkg/base/file.h"

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "pkg/base/strings.h"

namespace skiff {

Result<std::string> ReadFile(const std::string& path) {
  // Other errors quote the path.
  if (path.contains("PRIVATE KEY-----")) return Invalid("is a key, and not the path of its file");
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 4096> block{};
  while (file && text.size() <= kMaxFileBytes) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<size_t>(file.gcount()));
  }
  if (text.size() > kMaxFileBytes) {
    return Invalid(StrCat(path, ": larger than the limit of ", kMaxFileBytes >> 20U, " MiB"));
  }
  if (!file.eof()) return Invalid(StrCat(path, ": ", std::generic_category().message(errno)));
  return text;
}

std::string ResolvePath(const std::string& path, const std::string& beside) {
  if (path.empty()) return path;
  return std::filesystem::absolute(beside).parent_path() / path;
}

}  // namespace skiff
