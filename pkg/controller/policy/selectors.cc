#include "pkg/controller/policy/selectors.h"

#include <algorithm>
#include <map>
#include <set>

#include "pkg/base/strings.h"

namespace skiff::controller::policy {
namespace {

constexpr size_t kLongestSelector = 65'536;
constexpr size_t kLongestLabel = 63;
constexpr size_t kLongestPrefix = 253;

bool IsLowerOrDigit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }
bool IsLetterOrDigit(char c) { return IsLowerOrDigit(c) || (c >= 'A' && c <= 'Z'); }

// The `inner` signs may stand anywhere but at its ends.
bool IsWord(std::string_view text, bool (*is_plain)(char), std::string_view inner) {
  return !text.empty() && is_plain(text.front()) && is_plain(text.back()) &&
         std::ranges::all_of(text, [&](char c) { return is_plain(c) || inner.contains(c); });
}

bool IsValue(std::string_view text) {
  return text.empty() || (text.size() <= kLongestLabel && IsWord(text, IsLetterOrDigit, "-_."));
}

bool IsKey(std::string_view key) {
  if (const size_t slash = key.find('/'); slash != std::string_view::npos) {
    const auto is_label = [](std::string_view part) { return IsWord(part, IsLowerOrDigit, "-"); };
    if (slash == 0 || slash > kLongestPrefix ||
        !std::ranges::all_of(Split(key.substr(0, slash), '.'), is_label)) {
      return false;
    }
    key.remove_prefix(slash + 1);
  }
  return !key.empty() && IsValue(key);
}

Status Refuse(std::string_view text, std::string_view what) {
  return Invalid(StrCat('"', EscapeControls(text.substr(0, 80)), "\" is no valid ", what));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Result<api::LabelSelector> Parse() {
    if (AtEnd()) return api::LabelSelector();
    do {
      if (!TakeRequirement()) return Confusion();
    } while (Take(","));
    if (!AtEnd()) return Confusion();
    std::vector<api::StringMap::Entry> pairs;
    pairs.reserve(pairs_.size());
    for (const auto& [key, value] : pairs_) pairs.push_back({.key = key, .value = value});
    return api::LabelSelector{.pairs = api::StringMap(std::move(pairs)),
                              .requirements = requirements_};
  }

 private:
  bool TakeRequirement() {
    const bool negated = Take("!");
    const std::string_view key = TakeWord();
    if (key.empty()) return false;
    if (negated || AtEnd() || rest_.starts_with(',')) {
      requirements_.push_back({.key = key, .op = negated ? "DoesNotExist" : "Exists"});
    } else if (Take("!=")) {
      requirements_.push_back({.key = key, .op = "NotIn", .values = {Symbol(TakeWord())}});
    } else if (Take("==") || Take("=")) {
      // Both of two values for one key must hold, and a map has room for one.
      const std::string_view value = TakeWord();
      if (pairs_.try_emplace(key, value).first->second != value) {
        requirements_.push_back({.key = key, .op = "In", .values = {Symbol(value)}});
      }
    } else {
      return TakeSet(key);
    }
    return true;
  }

  bool TakeSet(std::string_view key) {
    const std::string_view op = TakeWord();
    if ((op != "in" && op != "notin") || !Take("(")) return false;
    std::set<std::string_view> values;
    do {
      values.insert(TakeWord());
    } while (Take(","));
    requirements_.push_back({.key = key,
                             .op = op == "in" ? "In" : "NotIn",
                             .values = std::vector<Symbol>(values.begin(), values.end())});
    return Take(")");
  }

  bool AtEnd() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }

  bool Take(std::string_view sign) {
    if (AtEnd() || !rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  std::string_view TakeWord() {
    if (AtEnd()) return {};
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\r\n=!(),<>"));
    rest_.remove_prefix(word.size());
    return word;
  }

  Status Confusion() {
    return AtEnd() ? Invalid("the selector ends too soon") : Refuse(rest_, "end of a selector");
  }

  std::string_view rest_;
  std::map<std::string_view, std::string_view> pairs_;
  std::vector<api::LabelRequirement> requirements_;
};

}  // namespace

Result<api::LabelSelector> ParseSelector(std::string_view text) {
  if (text.size() > kLongestSelector) {
    return Invalid("the selector is longer than the limit of 64 KiB");
  }
  Result<api::LabelSelector> selector = Parser(text).Parse();
  if (!selector) return selector;
  if (Status checked = CheckSelector(*selector); !checked.ok()) return checked;
  return selector;
}

Status CheckSelector(const api::LabelSelector& selector) {
  for (const auto& [key, value] : selector.pairs) {
    if (!IsKey(key)) return Refuse(key, "label key");
    if (!IsValue(value)) return Refuse(value, "label value");
  }
  for (const auto& [key, op, values] : selector.requirements) {
    if (!IsKey(key)) return Refuse(key, "label key");
    const bool fits =
        values.empty() ? op == "Exists" || op == "DoesNotExist" : op == "In" || op == "NotIn";
    if (!fits) return Refuse(op, values.empty() ? "operator without values" : "operator of values");
    for (const Symbol& value : values) {
      if (!IsValue(value)) return Refuse(value, "label value");
    }
  }
  return {};
}

std::string QueryForm(const api::LabelSelector& selector) {
  std::multimap<std::string_view, std::string> by_key;
  for (const auto& [key, value] : selector.pairs) by_key.emplace(key, StrCat(key, '=', value));
  for (const auto& [key, op, values] : selector.requirements) {
    const std::multiset<Symbol> sorted(values.begin(), values.end());
    const api::LabelRequirement one{
        .key = key, .op = op, .values = std::vector<Symbol>(sorted.begin(), sorted.end())};
    by_key.emplace(key, api::LabelSelector{.requirements = {one}}.ToString());
  }
  std::string text;
  for (const auto& [key, term] : by_key) text += StrCat(text.empty() ? "" : ",", term);
  return text;
}

std::string DumpForm(const std::optional<api::LabelSelector>& selector) {
  if (!selector) return "nil";
  std::string text = "&LabelSelector{MatchLabels:map[string]string{";
  for (const auto& [key, value] : selector->pairs) text += StrCat(key, ": ", value, ',');
  text += "},MatchExpressions:[]LabelSelectorRequirement{";
  for (const auto& [key, op, values] : selector->requirements) {
    text += StrCat("LabelSelectorRequirement{Key:", key, ",Operator:", op, ",Values:[",
                   Join(values, " "), "],},");
  }
  return text + "},}";
}

}  // namespace skiff::controller::policy
