#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "pkg/base/status.h"
#include "pkg/base/strings.h"

// For everything that reads a YAML file which a person wrote.
namespace skiff {

// yaml-cpp does not take a lone CR for a line's end, as YAML does.
inline std::string WithLineFeeds(std::string text) {
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  return text;
}

// yaml-cpp spends hundreds of bytes on each token, and may queue them all before it checks the
// depth. Tokens need punctuation, so counting that bounds its memory.
inline Status CheckYamlTokens(std::string_view text) {
  constexpr std::ptrdiff_t kMaxMarks = 500'000;
  const auto is_mark = [](char letter) {
    return std::string_view("-?:,[]{}#&*!|>'\"%").contains(letter);
  };
  if (std::ranges::count_if(text, is_mark) <= kMaxMarks) return {};
  return Invalid(StrCat("more than the limit of ", kMaxMarks, " punctuation marks"));
}

// What pasting or an editor leaves behind, and the parser's own message does not name. It follows
// that message, and quotes nothing.
inline std::string LikelyCause(std::string_view text) {
  int number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    const std::string_view content = line.substr(0, line.find('#'));
    const std::string_view indent = content.substr(0, content.find_first_not_of(" \t"));
    const std::string start = StrCat("; line ", ++number);
    if (content.contains("\u00A0")) return start + " has a no-break space";
    if (indent.contains('\t')) return start + " is indented with a tab";
    if (content.starts_with("```")) return start + " is a Markdown fence";
  }
  return "";
}

}  // namespace skiff
