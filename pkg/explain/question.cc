#include "pkg/explain/question.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "pkg/base/strings.h"

namespace skiff::explain {
namespace {

// As good as none, which is what 0 means to kubectl.
constexpr Duration kLongestTimeout = 24h;

struct Arguments {
  std::vector<std::string> words;
  std::map<std::string_view, std::string> flags;
  std::vector<std::string> groups;  // That flag may be repeated.
};

std::string DidYouMean(std::string_view typed, const std::vector<std::string>& candidates,
                       std::string_view otherwise) {
  const std::string meant = NearestMatch(typed, candidates);
  return meant.empty() ? std::string(otherwise) : StrCat("; did you mean ", meant, '?');
}

// "-nshop" and "-n=shop" become "--namespace=shop", and "-Aojson" two flags.
std::vector<std::string> LongForms(std::string argument) {
  std::vector<std::string> forms;
  while (argument.size() > 1 && argument[1] != '-') {
    const auto flag = std::ranges::find(kFlags, argument[1], &Flag::letter);
    if (flag == kFlags.end()) break;
    const std::string rest = argument.substr(2);
    if (rest.empty() || rest.starts_with('=') || flag->takes_value) {
      argument = StrCat(flag->name, rest.empty() || rest.starts_with('=') ? "" : "=", rest);
    } else {
      forms.emplace_back(flag->name);
      argument = '-' + rest;
    }
  }
  forms.push_back(std::move(argument));
  return forms;
}

Status UnknownFlag(std::string_view name) {
  std::vector<std::string> known;
  known.reserve(kFlags.size());
  for (const Flag& flag : kFlags) known.emplace_back(flag.name);
  return Invalid(StrCat("unknown flag ", name, DidYouMean(name, known, "; see --help")));
}

Result<Arguments> SplitArguments(std::span<const std::string> arguments) {
  Arguments split;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--") {
      for (const std::string& word : arguments.subspan(i + 1)) split.words.push_back(word);
      break;
    }
    if (!arguments[i].starts_with('-')) {
      split.words.push_back(arguments[i]);
      continue;
    }
    for (const std::string& argument : LongForms(arguments[i])) {
      const std::string name = argument.substr(0, argument.find('='));
      const auto flag = std::ranges::find(kFlags, name, &Flag::name);
      if (flag == kFlags.end()) return UnknownFlag(name);
      std::string& value =
          name == "--as-group" ? split.groups.emplace_back() : split.flags[flag->name];
      if (name.size() < argument.size()) {
        value = argument.substr(name.size() + 1);
      } else if (!flag->takes_value) {
        value = "true";
      } else if (++i < arguments.size()) {
        value = arguments[i];
      } else {
        return Invalid(StrCat(arguments.back(), " needs a value"));
      }
      if (!flag->takes_value && value != "true" && value != "false") {
        return Invalid(StrCat(name, " takes true or false"));
      }
    }
  }
  return split;
}

Status ReadObjects(std::span<const std::string> words, Question& question) {
  if (words.empty() || words.front() != "explain") {
    return Invalid("give a command, such as explain; see --help");
  }
  words = words.subspan(1);
  if (words.empty()) return {};
  const bool slashed = words.front().contains('/');
  if (!slashed && words.size() == 1) question.type = words.front();
  bool clear = !words.front().empty();
  for (const std::string& word : words.subspan(slashed ? 0 : 1)) {
    const size_t slash = word.find('/');
    const Name& name = question.names.emplace_back(
        slashed ? Name{word.substr(0, slash), word.substr(slash + 1)} : Name{words.front(), word});
    clear = clear && word.contains('/') == slashed && !name.type.empty() && !name.name.empty();
  }
  if (!clear) return Invalid("name objects as TYPE/NAME... or as TYPE NAME...; see --help");
  if (question.names.empty()) return {};
  if (!question.labels.empty()) return Invalid("give names or -l, not both");
  if (question.all_namespaces) return Invalid("a name needs its namespace: give -n in place of -A");
  return {};
}

Status CheckImpersonation(const Question& question) {
  if (question.as.empty() && (!question.as_groups.empty() || !question.as_uid.empty())) {
    return Invalid("--as-group and --as-uid need --as");
  }
  const std::string all = StrCat(question.as, question.as_uid, Join(question.as_groups, ""));
  return EscapeControls(all) == all ? Status()
                                    : Invalid("--as and its like take no control characters");
}

std::vector<std::string> LongNames(const client::ServedResource& served) {
  return {served.resource.plural, ToLower(served.resource.kind), served.singular};
}

}  // namespace

Result<Question> ParseQuestion(std::span<const std::string> arguments) {
  Result<Arguments> split = SplitArguments(arguments);
  if (!split) return split.error();
  auto& flags = split->flags;
  if (flags["--help"] == "true") return Question{.help = true};
  Question question{.labels = flags["--selector"],
                    .ns = flags["--namespace"],
                    .all_namespaces = flags["--all-namespaces"] == "true",
                    .kubeconfig = flags["--kubeconfig"],
                    .context = flags["--context"],
                    .as = flags["--as"],
                    .as_uid = flags["--as-uid"],
                    .as_groups = split->groups};
  if (Status status = ReadObjects(split->words, question); !status.ok()) return status;
  if (Status status = CheckImpersonation(question); !status.ok()) return status;

  if (const std::string& output = flags["--output"]; !output.empty()) {
    const auto known = std::ranges::find(kOutputs, output);
    if (known == kOutputs.end())
      return Invalid(StrCat("-o takes text, json, yaml or dot, not \"", output, '"'));
    question.output = static_cast<Output>(known - kOutputs.begin());
  }
  if (question.output == Output::kDot && question.lists())
    return Invalid("-o dot needs an object to draw");
  if (const auto given = flags.find("--request-timeout"); given != flags.end()) {
    const std::string& text = given->second;
    const std::optional<Duration> timeout =
        ParseDuration(ParseNumber<std::int64_t>(text) ? text + 's' : text);
    if (!timeout || *timeout < 0s)
      return Invalid("--request-timeout takes seconds or a duration, such as 30 or 2m");
    question.request_timeout =
        *timeout == 0s ? kLongestTimeout : std::min(*timeout, kLongestTimeout);
  }
  return question;
}

Result<api::Resource> ResolveType(const client::Discovery& discovery, std::string_view type) {
  const std::string lower = ToLower(type);
  const bool qualified = lower.contains('.');
  std::vector<std::string> known;
  // A short name never hides another resource's real one.
  for (const bool short_names : {false, true}) {
    for (const client::ServedResource& served : discovery.served) {
      const api::Resource& resource = served.resource;
      for (const std::string& name : short_names ? served.short_names : LongNames(served)) {
        if (name.empty()) continue;
        const std::string in_group = StrCat(name, '.', resource.group);
        if (lower == name || lower == in_group ||
            lower == StrCat(name, '.', resource.version, '.', resource.group)) {
          return resource;
        }
        known.push_back(qualified && !resource.group.empty() ? in_group : name);
      }
    }
  }
  std::vector<std::string_view> down;
  down.reserve(discovery.failed.size());
  for (const auto& [api_version, error] : discovery.failed) down.push_back(api_version);
  return Invalid(StrCat("the cluster has no type \"", type, '"',
                        down.empty() ? "" : StrCat(" (unavailable now: ", Join(down, ", "), ')'),
                        DidYouMean(type, known, "; kubectl api-resources lists them")));
}

}  // namespace skiff::explain
