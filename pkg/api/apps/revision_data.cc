#include "pkg/api/apps/revision_data.h"

#include <openssl/sha.h>

#include <algorithm>
#include <charconv>

#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

void AppendString(std::string& out, std::string_view text) {
  constexpr std::string_view kShortEscapes = "\"\\\b\f\n\r\t";
  constexpr std::string_view kTheirLetters = "\"\\bfnrt";
  constexpr std::string_view kHex = "0123456789abcdef";
  out += '"';
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto byte = static_cast<unsigned char>(text[0]);
    if (const size_t at = kShortEscapes.find(text[0]); at != std::string_view::npos) {
      out += {'\\', kTheirLetters[at]};
    } else if (byte < 0x20 || byte == '<' || byte == '>' || byte == '&') {
      out += {'\\', 'u', '0', '0', kHex[byte / 16U], kHex[byte % 16U]};
    } else if (text.starts_with("\xE2\x80\xA8") || text.starts_with("\xE2\x80\xA9")) {
      out += text[2] == '\xA8' ? "\\u2028" : "\\u2029";
      text.remove_prefix(2);
    } else {
      out += text[0];
    }
  }
  out += '"';
}

// The shortest digits that give the same double, padded with zeros. Fifteen digits always survive.
std::string ThroughDouble(const std::string& literal) {
  const auto integer = ParseNumber<std::int64_t>(literal);
  if (!integer || literal.size() <= 15) return literal;
  std::array<char, 32> buffer{};
  const std::to_chars_result written = std::to_chars(
      buffer.begin(), buffer.end(), static_cast<double>(*integer), std::chars_format::scientific);
  const std::string_view scientific(buffer.data(), written.ptr);
  const size_t exponent = scientific.find("e+");
  std::string digits(scientific.substr(0, exponent));
  std::erase(digits, '.');
  const size_t zeros = ParseNumber<size_t>(scientific.substr(exponent + 2)).value_or(0);
  digits.resize(zeros + (*integer < 0 ? 2 : 1), '0');
  return digits;
}

struct Spelling {
  Numbers numbers = Numbers::kExact;
  bool with_nulls = true;
};

void Append(std::string& out, const JsonValue& value, Spelling spelling) {
  if (const JsonValue::Object* members = value.AsObject()) {
    out += '{';
    for (const auto& [key, member] : *members) {
      if (member.IsNull() && !spelling.with_nulls) continue;
      if (out.back() != '{') out += ',';
      AppendString(out, key);
      Append(out += ':', member, spelling);
    }
    out += '}';
  } else if (const JsonValue::Array* items = value.AsArray()) {
    out += '[';
    for (const JsonValue& item : *items) {
      if (out.back() != '[') out += ',';
      Append(out, item, spelling);
    }
    out += ']';
  } else if (const std::string* text = value.AsString()) {
    AppendString(out, *text);
  } else {
    const Json literal = value.ToJson();
    out += spelling.numbers == Numbers::kRounded ? ThroughDouble(literal.text()) : literal.text();
  }
}

RevisionDigests::Digest Sha256(std::string_view bytes) {
  RevisionDigests::Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return digest;
}

}  // namespace

std::string RevisionData(JsonValue pod_template, Numbers numbers) {
  std::string data = R"({"spec":{"template":)";
  Append(data, pod_template.Set("$patch", Json("replace")), {.numbers = numbers});
  return data + "}}";
}

std::string RevisionHash(std::string_view data, std::int32_t collisions) {
  std::uint32_t fnv1 = 2166136261U;
  for (const char byte : StrCat(data, collisions)) {
    fnv1 = (fnv1 * 16777619U) ^ static_cast<unsigned char>(byte);
  }
  std::string hash = std::to_string(fnv1);
  for (char& digit : hash) digit = "456789bcdf"[digit - '0'];
  return hash;
}

RevisionDigests RevisionDigests::Of(std::string_view data) {
  const Result<JsonValue> value = JsonValue::Parse(data);
  if (!value || value->AsObject() == nullptr) return {};
  std::string respelled;
  Append(respelled, *value, {.with_nulls = false});
  return {.of_bytes = Sha256(data), .of_value = Sha256(respelled)};
}

}  // namespace skiff::api
