#include "pkg/settings/flags.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <list>

#include "pkg/base/strings.h"
#include "pkg/settings/value_text.h"

namespace skiff::settings {
namespace {

std::string GflagsName(const AnySetting& setting) {
  std::string name(setting.row.flag);
  std::ranges::replace(name, '-', '_');
  return name;
}

// All are strings to gflags, which has no durations or lists. It has `v`, `vmodule`, `help` and
// `version` already.
void Register(const Table& table) {
  struct Storage {
    std::string name;
    std::string help;
    std::string value;
    std::string preset;
  };
  static std::list<Storage> registered;
  for (const AnySetting& setting : table) {
    const std::string name = GflagsName(setting);
    if (std::string known; gflags::GetCommandLineOption(name.c_str(), &known)) continue;
    const std::string preset(setting.row.preset);
    Storage& flag = registered.emplace_back(name, std::string(setting.row.help), preset, preset);
    const gflags::FlagRegisterer registerer(flag.name.c_str(), flag.help.c_str(), __FILE__,
                                            &flag.value, &flag.preset);
  }
}

std::string StoredText(const AnySetting& setting) {
  std::string text;
  gflags::GetCommandLineOption(GflagsName(setting).c_str(), &text);
  return text;
}

// What stands between the values of a repeated flag. Empty where the last one wins.
std::string_view Separator(const AnySetting& setting) {
  if (std::holds_alternative<CertificateList>(setting.type)) return "\n";
  const bool is_list = std::holds_alternative<List>(setting.type) ||
                       std::holds_alternative<ResourceList>(setting.type);
  return is_list ? "," : "";
}

struct Word {
  std::string flag;
  std::optional<std::string> value;
};

// What is wrong with a flag never quotes its value, which may be a secret meant for another tool.
Result<Word> SplitWord(std::string_view word) {
  if (word == "-h") return Word{.flag = "help"};
  if (word == "-v") return Word{.flag = "v"};
  if (word.starts_with("-v")) {
    return Word{.flag = "v", .value = std::string(word.substr(word[2] == '=' ? 3 : 2))};
  }
  const std::string_view name = word.substr(0, word.find('='));
  if (!word.starts_with('-')) {
    return Invalid(StrCat("unexpected argument \"", name,
                          "\": there are only flags, and a boolean's value goes after ="));
  }
  if (!word.starts_with("--")) {
    return Invalid(StrCat("unknown flag ", name, ": a flag starts with two dashes"));
  }
  Word split{.flag = std::string(name.substr(2))};
  std::ranges::replace(split.flag, '_', '-');
  if (name.size() < word.size()) split.value = word.substr(name.size() + 1);
  return split;
}

Result<const AnySetting*> Find(const Table& table, std::string_view flag) {
  std::vector<std::string> known;
  for (const AnySetting& setting : table) {
    if (setting.row.flag == flag) return &setting;
    known.emplace_back(setting.row.flag);
  }
  const std::string meant = NearestMatch(flag, known);
  return Invalid(StrCat("unknown flag --", flag,
                        meant.empty() ? "; see --help" : StrCat("; did you mean --", meant, "?")));
}

Result<Value> ParseFlagValue(const AnySetting& setting, std::string_view text) {
  Result<Value> value = ParseValue(setting, text);
  if (!value) return value.error().In(StrCat("--", setting.row.flag, "=", text));
  return value;
}

// Only the value that counts in the end must be within range.
Status Store(AnySetting setting, std::string text, bool repeated) {
  setting.row = {.flag = setting.row.flag};
  if (const Result<Value> value = ParseFlagValue(setting, text); !value) return value.error();
  if (repeated && !Separator(setting).empty()) {
    const std::string before = StoredText(setting);
    text = StrCat(before, before.empty() || text.empty() ? "" : Separator(setting), text);
  }
  gflags::SetCommandLineOption(GflagsName(setting).c_str(), text.c_str());
  return {};
}

std::string Wrapped(std::string_view text) {
  constexpr std::string_view kIndent = "     ";
  constexpr size_t kWidth = 80;
  std::string out;
  std::string line(kIndent);
  for (const std::string_view word : Split(text, ' ')) {
    if (line != kIndent && line.size() + word.size() >= kWidth) {
      out += line + '\n';
      line = kIndent;
    }
    line.append(" ").append(word);
  }
  return out + line + '\n';
}

}  // namespace

// gflags' own parser rejects -v2, forgets all but the last of a repeated list, and exits by itself.
Result<std::vector<Assignment>> ParseFlags(const Table& table,
                                           std::span<const std::string> arguments) {
  Register(table);
  const gflags::FlagSaver leave_no_trace;
  std::vector<const AnySetting*> given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    // A template that expands to nothing leaves an empty argument.
    if (arguments[i].empty() || (arguments[i] == "--" && i + 1 == arguments.size())) continue;
    const Result<Word> word = SplitWord(arguments[i]);
    if (!word) return word.error();
    const Result<const AnySetting*> setting = Find(table, word->flag);
    if (!setting) return setting.error();
    std::string text = word->value.value_or("true");
    if (!word->value && !std::holds_alternative<bool>((*setting)->type)) {
      if (++i == arguments.size()) return Invalid(StrCat("--", word->flag, " needs a value"));
      text = arguments[i];
    }
    const bool repeated = std::ranges::contains(given, *setting);
    if (Status stored = Store(**setting, std::move(text), repeated); !stored.ok()) return stored;
    if (!repeated) given.push_back(*setting);
  }

  std::vector<Assignment> assignments;
  for (const AnySetting* setting : given) {
    Result<Value> value = ParseFlagValue(*setting, StoredText(*setting));
    if (!value) return value.error();
    assignments.push_back({.setting = *setting, .value = std::move(*value)});
  }
  return assignments;
}

std::string_view TypeName(const AnySetting& setting) {
  constexpr std::array<std::string_view, std::variant_size_v<Value>> kNames{
      "bool", "integer", "number",    "duration",    "string",
      "path", "list",    "resources", "certificates"};
  return kNames.at(setting.type.index());
}

std::string AllowedValues(const AnySetting& setting) {
  const Row& row = setting.row;
  const auto amount = [&](double bound) {
    return std::holds_alternative<Duration>(setting.type) ? FormatDuration(FromSeconds(bound))
                                                          : FormatNumber(bound);
  };
  if (row.min && row.max) return StrCat(amount(*row.min), " to ", amount(*row.max));
  if (row.min) return StrCat("at least ", amount(*row.min));
  if (row.max) return StrCat("at most ", amount(*row.max));
  return Join(Split(row.choices, ','), ", ");
}

std::string DescribeFlags(const Table& table) {
  std::string out;
  for (const AnySetting& setting : table) {
    const Row& row = setting.row;
    const bool is_switch = std::holds_alternative<bool>(setting.type);
    out += StrCat("  --", row.flag, is_switch ? "" : StrCat(' ', TypeName(setting)));
    std::vector<std::string> notes;
    if (!row.preset.empty() && row.preset != "false") {
      notes.push_back(StrCat("default ", row.preset));
    }
    if (std::string allowed = AllowedValues(setting); !allowed.empty()) {
      notes.push_back(std::move(allowed));
    }
    if (!notes.empty()) out += StrCat("  (", Join(notes, "; "), ")");
    out += '\n' + Wrapped(row.help);
  }
  return out;
}

}  // namespace skiff::settings
