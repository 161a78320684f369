#include "cmd/skiff/subcommands.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <span>

#include "pkg/base/strings.h"
#include "pkg/explain/command.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/question.h"
#include "pkg/manager/options.h"
#include "pkg/manager/registry.h"
#include "pkg/manager/version.h"
#include "pkg/preflight/command.h"

namespace skiff {
namespace {

using Words = std::vector<std::string>;

// What the scripts below call: `skiff __complete WORD...` prints what the last word may become.
constexpr std::string_view kComplete = "__complete";

constexpr std::string_view kBash = R"sh(# Load it with: source <(skiff completion bash)
_skiff() {
  local word="${COMP_WORDS[COMP_CWORD]}"
  mapfile -t COMPREPLY < <(command "${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "${word#=}" 2>/dev/null)
}
complete -o default -F _skiff skiff
)sh";

constexpr std::string_view kZsh = R"sh(#compdef skiff
# Load it, after compinit, with: source <(skiff completion zsh)
_skiff() {
  local -a before candidates
  before=("${(@)words[2,CURRENT-1]}")
  compset -P '-*=' && before+=("${IPREFIX%=}")
  candidates=(${(f)"$(command ${~words[1]} __complete "${before[@]}" "$PREFIX" 2>/dev/null)"})
  compadd -a candidates || _files
}
if [[ ${funcstack[1]} == _skiff ]]; then _skiff "$@"; else compdef _skiff skiff; fi
)sh";

constexpr std::string_view kCompletionUsage = "Usage: source <(skiff completion bash), or zsh\n";

// A flag that is not explain's is taken to have a value, so that `--config explain` names a file.
bool TakesNextWord(std::string_view word) {
  if (!word.starts_with('-') || word.contains('=')) return false;
  if (!word.starts_with("--")) {
    for (size_t i = 1; i < word.size(); ++i) {
      const auto flag = std::ranges::find(explain::kFlags, word[i], &explain::Flag::letter);
      if (flag == explain::kFlags.end()) return true;
      if (flag->takes_value) return i + 1 == word.size();
    }
    return false;
  }
  const auto flag = std::ranges::find(explain::kFlags, word, &explain::Flag::name);
  return flag == explain::kFlags.end() || flag->takes_value;
}

// The places of the words that are neither flags nor their values.
std::vector<size_t> Operands(std::span<const std::string> words) {
  std::vector<size_t> places;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('-')) {
      places.push_back(i);
    } else if (TakesNextWord(words[i]) && i + 1 < words.size() && !words[i + 1].starts_with('-')) {
      ++i;
    }
  }
  return places;
}

int Print(std::string_view text) {
  return std::cout << text << std::flush ? EXIT_SUCCESS : EXIT_FAILURE;
}

int Explain(const Words& arguments) {
  return explain::RunCommand(arguments, manager::UserAgent("explain"));
}

int PrintVersion(const Words& /*arguments*/) {
  return Print(StrCat("skiff ", manager::kVersion, '\n'));
}

int PrintScript(const Words& arguments) {
  const std::string shell = arguments.size() == 2 ? arguments[1] : "";
  if (shell == "bash" || shell == "zsh") return Print(shell == "bash" ? kBash : kZsh);
  if (shell == "--help" || shell == "-h") return Print(kCompletionUsage);
  std::cerr << kCompletionUsage;
  return EXIT_FAILURE;
}

Words ExplainFlags() {
  Words flags;
  for (const explain::Flag& flag : explain::kFlags) flags.emplace_back(flag.name);
  return flags;
}

Words DaemonFlags() {
  Words flags;
  for (const settings::AnySetting& setting : manager::AllSettings(manager::Registry())) {
    if (setting.row.flag.empty()) continue;
    flags.push_back(StrCat("--", setting.row.flag));
  }
  return flags;
}

Words JudgedTypes() {
  Words types{"namespaces"};
  for (const api::Resource* kind : explain::Judge::Kinds()) types.push_back(kind->plural);
  return types;
}

Words Names();

struct Subcommand {
  std::string_view name;
  // Gets the arguments with that name first, and returns the exit code.
  int (*run)(const Words&) = nullptr;
  // What completion offers, if anything.
  Words (*flags)() = nullptr;
  Words (*first_operands)() = nullptr;
};

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {.name = "explain", .run = &Explain, .flags = &ExplainFlags, .first_operands = &JudgedTypes},
    {.name = "preflight",
     .run = [](const Words& arguments) { return preflight::RunCommand(arguments); },
     .flags = &preflight::OwnFlags},
    {.name = "version", .run = &PrintVersion},
    {.name = "completion",
     .run = &PrintScript,
     .first_operands = [] { return Words{"bash", "zsh"}; }},
    {.name = "help", .first_operands = &Names},
});

Words Names() {
  Words names;
  for (const Subcommand& subcommand : kSubcommands) names.emplace_back(subcommand.name);
  return names;
}

// The one that the operand at that place names, or null.
const Subcommand* Named(const Words& words, size_t place) {
  const std::vector<size_t> operands = Operands(words);
  if (place >= operands.size()) return nullptr;
  const auto found = std::ranges::find(kSubcommands, words[operands[place]], &Subcommand::name);
  return found == kSubcommands.end() ? nullptr : &*found;
}

Words Candidates(Words before, std::string_view word) {
  // Bash makes three words of --output=json.
  std::erase(before, "=");
  const Subcommand daemon{.flags = &DaemonFlags, .first_operands = &Names};
  const Subcommand* named = Named(before, 0);
  const Subcommand& subcommand = named != nullptr ? *named : daemon;
  Words candidates;
  if (word.starts_with('-')) {
    if (subcommand.flags != nullptr) candidates = subcommand.flags();
  } else if (!before.empty() && TakesNextWord(before.back())) {
    if (before.back() == "-o" || before.back() == "--output") {
      candidates.assign(explain::kOutputs.begin(), explain::kOutputs.end());
    }
  } else if (subcommand.first_operands != nullptr &&
             Operands(before).size() == (named != nullptr ? 1U : 0U)) {
    candidates = subcommand.first_operands();
  }
  std::erase_if(candidates, [&](const std::string& each) { return !each.starts_with(word); });
  return candidates;
}

}  // namespace

std::optional<int> RunSubcommand(std::string_view program, Words& arguments) {
  if (arguments.size() > 1 && arguments[0] == kComplete) {
    const Words candidates =
        Candidates({arguments.begin() + 1, arguments.end() - 1}, arguments.back());
    return Print(candidates.empty() ? "" : Join(candidates, "\n") + '\n');
  }
  const Subcommand* named = Named(arguments, 0);
  if (named != nullptr && named->run != nullptr) {
    const auto place = arguments.begin() + static_cast<std::ptrdiff_t>(Operands(arguments)[0]);
    std::rotate(arguments.begin(), place, place + 1);
    return named->run(arguments);
  }
  if (named != nullptr) {
    const Subcommand* topic = Named(arguments, 1);
    if (topic != nullptr && topic->run != nullptr)
      return topic->run({std::string(topic->name), "--help"});
    arguments = {"--help"};
  }
  if (explain::IsCommand(program, arguments)) return Explain(arguments);
  return std::nullopt;
}

}  // namespace skiff
