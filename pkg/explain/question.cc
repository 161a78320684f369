#include "pkg/explain/question.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "pkg/base/strings.h"

namespace skiff::explain {
namespace {

constexpr auto kFlags = std::to_array<std::string_view>(
    {"--namespace", "--output", "--kubeconfig", "--context", "--request-timeout", "--help"});

struct Arguments {
  std::vector<std::string> words;
  std::map<std::string_view, std::string> flags;
};

std::string DidYouMean(std::string_view typed, const std::vector<std::string>& candidates,
                       std::string_view otherwise) {
  const std::string meant = NearestMatch(typed, candidates);
  return meant.empty() ? std::string(otherwise) : StrCat("; did you mean ", meant, '?');
}

// "-nshop" and "-n=shop" become "--namespace=shop".
std::string LongForm(const std::string& argument) {
  if (argument == "-h") return "--help";
  if (!argument.starts_with("-n") && !argument.starts_with("-o")) return argument;
  const std::string rest = argument.substr(2);
  return StrCat(argument[1] == 'n' ? "--namespace" : "--output",
                rest.empty() || rest.starts_with('=') ? "" : "=", rest);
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
    const std::string argument = LongForm(arguments[i]);
    const std::string name = argument.substr(0, argument.find('='));
    const auto flag = std::ranges::find(kFlags, name);
    if (flag == kFlags.end()) {
      return Invalid(StrCat("unknown flag ", name,
                            DidYouMean(name, {kFlags.begin(), kFlags.end()}, "; see --help")));
    }
    std::string& value = split.flags[*flag];
    if (name.size() < argument.size()) {
      value = argument.substr(name.size() + 1);
    } else if (name != "--help") {
      if (++i == arguments.size()) return Invalid(StrCat(arguments.back(), " needs a value"));
      value = arguments[i];
    }
  }
  return split;
}

Status ReadObject(const std::vector<std::string>& words, Question& question) {
  if (words.empty() || words.front() != "explain") {
    return Invalid("the only command is explain; see --help");
  }
  const size_t slash = words.size() > 1 ? words[1].find('/') : std::string::npos;
  if (words.size() == 2 && slash != std::string::npos) {
    question.type = words[1].substr(0, slash);
    question.name = words[1].substr(slash + 1);
  } else if (words.size() == 3 && slash == std::string::npos) {
    question.type = words[1];
    question.name = words[2];
  }
  if (question.type.empty() || question.name.empty()) {
    return Invalid("name one object, as TYPE/NAME or TYPE NAME; see --help");
  }
  return {};
}

std::vector<std::string> LongNames(const client::ServedResource& served) {
  return {served.resource.plural, ToLower(served.resource.kind), served.singular};
}

}  // namespace

Result<Question> ParseQuestion(std::span<const std::string> arguments) {
  Result<Arguments> split = SplitArguments(arguments);
  if (!split) return split.error();
  auto& flags = split->flags;
  if (flags.contains("--help")) return Question{.help = true};
  Question question{.ns = flags["--namespace"],
                    .kubeconfig = flags["--kubeconfig"],
                    .context = flags["--context"]};
  if (Status status = ReadObject(split->words, question); !status.ok()) return status;

  if (const std::string& output = flags["--output"]; output == "json") {
    question.output = Output::kJson;
  } else if (output == "dot") {
    question.output = Output::kDot;
  } else if (!output.empty() && output != "text") {
    return Invalid(StrCat("-o takes text, json or dot, not \"", output, '"'));
  }
  if (const auto given = flags.find("--request-timeout"); given != flags.end()) {
    question.request_timeout = ParseDuration(given->second).value_or(0s);
    if (question.request_timeout <= 0s) {
      return Invalid("--request-timeout takes a positive duration, such as 30s");
    }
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
