#include "pkg/explain/words.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstdlib>
#include <optional>

#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"

namespace skiff::explain {
namespace {

struct Letter {
  char32_t code = 0;
  size_t bytes = 1;
  bool valid = true;
};

Letter FirstLetter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {.code = lead};
  const Letter broken{.code = lead, .valid = false};
  if (bytes == 1 || bytes > std::min<size_t>(4, text.size())) return broken;
  char32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if (std::countl_one(byte) != 1) return broken;
    code = (code << 6U) | (byte & 0x3FU);
  }
  const bool overlong = code < (bytes == 2 ? 0x80U : bytes == 3 ? 0x800U : 0x10000U);
  if (overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return broken;
  return {.code = code, .bytes = bytes};
}

bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x200B && code <= 0x200F) ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2060 && code <= 0x2069) ||
         code == 0x061C || code == 0xFEFF;
}

std::string Hex(std::string_view prefix, char32_t code, unsigned digits) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string out(prefix);
  while (digits-- > 0) out += kDigits[(code >> (4 * digits)) & 15U];
  return out;
}

std::string Escaped(std::string_view text, std::string (*escape)(Letter)) {
  std::string out;
  while (!text.empty()) {
    const Letter letter = FirstLetter(text);
    if (letter.valid && !IsControl(letter.code)) {
      out += text.substr(0, letter.bytes);
    } else {
      out += escape(letter);
    }
    text.remove_prefix(letter.bytes);
  }
  return out;
}

Json Test(const std::string& path, const Symbol& expected) {
  return Json::Object({{"op", "test"}, {"path", path}, {"value", expected}});
}

// Removes `path`, if this is still the same object and passes `test`.
std::string RemovalCommand(const Item& item, const std::optional<Json>& test,
                           const std::string& path) {
  Json patch = Json::Array({Test("/metadata/uid", item.meta().uid)});
  if (test) patch.Append(*test);
  patch.Append(Json::Object({{"op", "remove"}, {"path", path}}));
  return StrCat(Kubectl("patch", item), " --type=json -p ",
                ShellQuote(PrintableJson(patch.text())));
}

}  // namespace

std::string Printable(std::string_view text) {
  return Escaped(text, [](Letter letter) {
    return letter.code < 0x100 ? Hex("\\x", letter.code, 2) : Hex("\\u", letter.code, 4);
  });
}

std::string PrintableJson(std::string_view json) {
  return Escaped(json,
                 [](Letter letter) { return Hex("\\u", letter.valid ? letter.code : 0xFFFD, 4); });
}

std::string ShellQuote(std::string_view word) {
  const auto plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           std::string_view("-_./:,@+").contains(static_cast<char>(byte));
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  const bool printable = Printable(word) == word;
  std::string out = printable ? "'" : "$'";
  for (const char letter : word) {
    const auto byte = static_cast<unsigned char>(letter);
    if (!printable && !plain(byte)) {
      out += Hex("\\x", byte, 2);
    } else if (letter == '\'') {
      out += "'\\''";
    } else {
      out += letter;
    }
  }
  return out + '\'';
}

std::string Rough(Time::duration span) {
  if (span >= 48h) return StrCat(span / 24h, 'd');
  if (span >= 2h) return StrCat(span / 1h, 'h');
  if (span >= 2min) return StrCat(span / 1min, 'm');
  return StrCat(std::max(span, Time::duration::zero()) / 1s, 's');
}

std::string Count(size_t count, std::string_view noun) {
  return StrCat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string Excerpt(std::string_view message) {
  constexpr size_t kLongest = 400;
  message = Trim(message);
  while (message.ends_with('.')) message.remove_suffix(1);
  std::string excerpt;
  while (!message.empty() && excerpt.size() < kLongest) {
    const Letter letter = FirstLetter(message);
    excerpt += letter.code == '\n' ? " " : message.substr(0, letter.bytes);
    message.remove_prefix(letter.bytes);
  }
  return message.empty() ? excerpt : excerpt + "…";
}

std::string_view After(std::string_view text, std::string_view before, std::string_view ends) {
  const size_t at = text.find(before);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + before.size());
  return text.substr(0, text.find_first_of(ends));
}

std::string Label(const gc::ObjectIdentity& object, const Symbol& home) {
  return object.ns == home ? StrCat(object.kind, ' ', object.name) : object.ToString();
}

const std::string& ExplainWords() {
  static const std::string kWords = [] {
    const char* path = std::getenv("PATH");
    const bool linked = std::ranges::any_of(
        Split(path == nullptr ? "" : path, ':'),
        [](auto folder) { return access(StrCat(folder, "/kubectl-skiff").c_str(), X_OK) == 0; });
    return linked ? "kubectl skiff explain" : "skiff explain";
  }();
  return kWords;
}

std::string CommandFor(std::string_view words, const api::Resource& resource,
                       const api::ObjectKey& key) {
  return StrCat(words, ' ', ShellQuote(StrCat(resource.Name(), '/', key.name)),
                key.ns.empty() ? "" : " -n " + ShellQuote(key.ns));
}

std::string Kubectl(std::string_view verb, const api::Resource& resource,
                    const api::ObjectKey& key) {
  return CommandFor(StrCat("kubectl ", verb), resource, key);
}

std::string Kubectl(std::string_view verb, const Item& item) {
  return Kubectl(verb, *item.resource, item.meta().key());
}

std::string SkiffExplain(const Item& item) {
  return CommandFor(ExplainWords(), *item.resource, item.meta().key());
}

std::string SkiffExplainAllIn(std::string_view ns) {
  return StrCat(ExplainWords(), " -n ", ShellQuote(ns));
}

std::string RemoveAllOwnersCommand(const Item& item) {
  return RemovalCommand(item, std::nullopt, "/metadata/ownerReferences");
}

std::string RemoveFinalizerCommand(const Item& item, size_t index) {
  const std::string path = StrCat("/metadata/finalizers/", index);
  return RemovalCommand(item, Test(path, item.meta().finalizers[index]), path);
}

std::string RemoveOwnerCommand(const Item& item, size_t index) {
  const std::string path = StrCat("/metadata/ownerReferences/", index);
  return RemovalCommand(item, Test(path + "/uid", item.meta().owners[index].uid), path);
}

std::string UnblockOwnerCommand(const Item& item, size_t index) {
  const std::string path = StrCat("/metadata/ownerReferences/", index);
  return RemovalCommand(item, Test(path + "/uid", item.meta().owners[index].uid),
                        path + "/blockOwnerDeletion");
}

}  // namespace skiff::explain
