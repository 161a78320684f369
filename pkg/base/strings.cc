#include "pkg/base/strings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

namespace skiff {
namespace {

void AppendHex(std::string& out, std::string_view prefix, unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  out.append(prefix).append({kDigits[byte >> 4U], kDigits[byte & 15U]});
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string FormatNumber(double number) {
  std::array<char, 32> buffer{};
  return {buffer.begin(), std::to_chars(buffer.begin(), buffer.end(), number).ptr};
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    pieces.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string UrlEscape(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").contains(letter)) {
      out += letter;
    } else {
      AppendHex(out, "%", byte);
    }
  }
  return out;
}

std::string EscapeControls(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : '\0');
    if (byte < 0x20 || byte == 0x7F) {
      AppendHex(out, "\\x", byte);
    } else if (byte == 0xC2 && next >= 0x80 && next < 0xA0) {  // U+0080 to U+009F in UTF-8
      AppendHex(out, "\\x", next);
      ++i;
    } else {
      out += text[i];
    }
  }
  return out;
}

std::string NearestMatch(std::string_view typed, const std::vector<std::string>& candidates) {
  // The distance takes quadratic time.
  constexpr size_t kLongestTyped = 256;
  if (typed.size() > kLongestTyped) return "";
  const std::string lower = ToLower(typed);
  std::string nearest;
  size_t bound = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (typed.size() >= candidate.size() + bound || candidate.size() >= typed.size() + bound) {
      continue;
    }
    if (const size_t distance = EditDistance(lower, ToLower(candidate)); distance < bound) {
      bound = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace skiff
