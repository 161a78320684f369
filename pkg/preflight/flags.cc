#include "pkg/preflight/flags.h"

#include <algorithm>
#include <array>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/manager/reference.h"
#include "pkg/manager/registry.h"

namespace skiff::preflight {
namespace {

bool IsTheProgram(std::string_view word) {
  return !word.starts_with('-') && word.substr(word.rfind('/') + 1) == manager::kReferenceName;
}

Status CheckFilesAreReadable(const controller::Definition& definition,
                             const settings::Values& values) {
  for (const settings::AnySetting& setting : definition.settings) {
    const settings::Value value = values.GetAny(setting);
    const auto* const path = std::get_if<settings::Path>(&value);
    if (path == nullptr || path->text.empty()) continue;
    if (const Status read = ReadFile(path->text).status(); !read.ok()) {
      return read.In(StrCat("--", setting.row.flag));
    }
  }
  return {};
}

const JsonValue& ContainerOf(const JsonValue& pod) {
  static const JsonValue kNone;
  const JsonValue::Array& containers = ItemsOf(pod["spec"]["containers"]);
  const auto named = std::ranges::find(containers, manager::kReferenceName,
                                       [](const JsonValue& each) { return TextOf(each["name"]); });
  if (named != containers.end()) return *named;
  return containers.empty() ? kNone : containers.front();
}

// A value for TZ that gives the zone of that container.
std::string TimeZoneOfPod(const JsonValue& pod) {
  const JsonValue& container = ContainerOf(pod);
  for (const JsonValue& variable : ItemsOf(container["env"])) {
    if (TextOf(variable["name"]) == "TZ") return std::string(TextOf(variable["value"]));
  }
  for (const JsonValue& mount : ItemsOf(container["volumeMounts"])) {
    if (TextOf(mount["mountPath"]) == "/etc/localtime") return "/etc/localtime";
  }
  return "UTC";
}

}  // namespace

std::vector<std::string> FlagsOfPod(const JsonValue& pod) {
  const JsonValue& container = ContainerOf(pod);
  std::vector<std::string> words;
  for (const std::string_view part : {"command", "args"}) {
    for (const JsonValue& word : ItemsOf(container[part])) words.emplace_back(TextOf(word));
  }
  // A wrapper and its flags may come first. Without `command`, the image names the program.
  const auto program = std::ranges::find_if(words, IsTheProgram);
  const bool has_command = !ItemsOf(container["command"]).empty();
  if (has_command && program != words.end()) {
    words.erase(words.begin(), program + 1);
  } else if (!words.empty() && !words.front().starts_with('-')) {
    words.erase(words.begin());
  }
  return words;
}

bool OnlyTuneTheCheck(std::span<const std::string> flags) {
  constexpr auto kTuning =
      std::to_array<std::string_view>({"--kube-api-qps", "--kube-api-burst", "-v", "--v"});
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::string name = flags[i].substr(0, flags[i].find('='));
    if (!std::ranges::contains(kTuning, name)) return false;
    if (name == flags[i]) ++i;
  }
  return true;
}

PodSettings FindSettings(const Reader& reader, Report& report) {
  std::map<std::string, PodSettings> by_pod;
  // kubeadm's label, and that of kOps and Talos.
  for (const std::string_view label : {"component=", "k8s-app="}) {
    const Status listed = reader.ForEach(
        "pods", {.ns = "kube-system", .labels = StrCat(label, manager::kReferenceName)},
        [&](const JsonValue& pod) { by_pod[NameOf(pod)] = {FlagsOfPod(pod), TimeZoneOfPod(pod)}; });
    if (!listed.ok()) report.unreadable.emplace("pods", listed.message());
    if (!by_pod.empty()) break;
  }
  if (by_pod.empty()) {
    report.flag_source = FlagSource::kDefaults;
    report.unknowns.emplace_back(
        "What the cluster's real flags would do: the defaults are assumed. They run no signer, no "
        "controller of tokens and none of pod ranges. Give kube-controller-manager's flags to "
        "check those too.");
    return {};
  }
  const auto& [first, settings] = *by_pod.begin();
  report.flag_source = FlagSource::kPod;
  report.flag_pod = first;
  Gap unchecked{.id = "other-flags",
                .text = StrCat("These pods have other flags than ", first,
                               ". Run this again with the flags of each.")};
  for (const auto& [pod, others] : by_pod) {
    if (!std::ranges::is_permutation(settings.flags, others.flags)) {
      unchecked.objects.insert("pods " + pod);
    }
  }
  if (!unchecked.objects.empty()) report.gaps.push_back(std::move(unchecked));
  return settings;
}

Result<manager::Options> OptionsOfDryRun(std::span<const std::string> flags) {
  std::vector<std::string> all{"--standalone"};
  all.append_range(flags);
  if (all.back() == "--") all.pop_back();
  all.emplace_back("--dry-run");
  // A short run would end before this wait, which only orders writes.
  all.emplace_back("--namespace-deletion-delay=0");
  std::vector<controller::Definition> registry = manager::Registry();
  for (controller::Definition& definition : registry) definition.check = nullptr;
  Result<manager::Invocation> invocation = manager::ReadCommandLine(
      registry, all, [](const manager::LogOptions& /*logging*/) { return Status(); });
  if (!invocation) return invocation.error();
  auto* const options = std::get_if<manager::Options>(&*invocation);
  if (options == nullptr) return Invalid("--version and --print-config start no controller");
  if (!options->dry_run) return Invalid(StrCat(flags.back(), " needs a value"));
  for (const controller::Definition& original : manager::Registry()) {
    const auto chosen =
        std::ranges::find(options->controllers, original.name, &controller::Definition::name);
    if (chosen != options->controllers.end()) chosen->check = original.check;
  }
  return std::move(*options);
}

void DropUnfitControllers(manager::Options& options, Report& report) {
  std::erase_if(options.controllers, [&](const controller::Definition& definition) {
    const Status fit = definition.check == nullptr ? Status() : definition.check(options.values);
    if (fit.ok()) return false;
    const Status readable = CheckFilesAreReadable(definition, options.values);
    report.unchecked.emplace(definition.name, (readable.ok() ? fit : readable).message());
    if (readable.ok()) {
      report.gaps.push_back(
          {.id = "refused-setting",
           .text = StrCat("skiff would not start ", definition.name, ": ", fit.message())});
    }
    return true;
  });
}

}  // namespace skiff::preflight
