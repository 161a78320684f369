#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace skiff {

// The shortest text that reads back as `number`.
std::string FormatNumber(double number);

template <class T>
void AppendPiece(std::string& out, const T& piece) {
  static_assert(!std::is_same_v<T, bool>, "spell it out");
  if constexpr (std::is_same_v<T, char>) {
    out += piece;
  } else if constexpr (std::is_integral_v<T>) {
    out += std::to_string(piece);
  } else if constexpr (std::is_floating_point_v<T>) {
    out += FormatNumber(piece);
  } else {
    out += std::string_view(piece);
  }
}

// Joins text and numbers. Stands in for std::format, which adds seconds to each file's compilation.
template <class... Pieces>
std::string StrCat(const Pieces&... pieces) {
  std::string out;
  (AppendPiece(out, pieces), ...);
  return out;
}

template <class Range>
std::string Join(const Range& pieces, std::string_view separator) {
  std::string out;
  std::string_view before;
  for (const auto& piece : pieces) {
    out += before;
    AppendPiece(out, piece);
    before = separator;
  }
  return out;
}

// Keeps empty pieces, but empty text has none.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string_view Trim(std::string_view text);
std::string ToLower(std::string_view text);

// The whole of `text` as a decimal number, or nothing.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

// Percent-encodes one segment of a URL's path, or one value of its query.
std::string UrlEscape(std::string_view text);

// Writes control characters as \xNN, so that foreign text stays text in a log or a terminal.
std::string EscapeControls(std::string_view text);

// The candidate that `typed` most likely misspells, or empty text where none is near.
std::string NearestMatch(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace skiff
