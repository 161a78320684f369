#include "pkg/manager/controller_options.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/manager/selection.h"
#include "pkg/settings/flags.h"

namespace skiff::manager {
namespace {

using controller::Definition;
using settings::AnySetting;

bool IsOfTheEight(const Definition& definition) {
  return IsInStar(definition.name, Mode::kBesideReference);
}

std::string_view FlagOf(const AnySetting& setting) { return setting.row.flag; }

bool Uses(const Definition& definition, std::string_view flag) {
  return std::ranges::contains(definition.settings, flag, FlagOf) ||
         (definition.enabled && definition.enabled->row.flag == flag);
}

bool IsSetUp(const Definition& definition, const Options& options) {
  if (definition.enabled && !options.values.Get(*definition.enabled)) return false;
  return HasNeededFlags(definition.name, [&](std::string_view flag) {
    const auto setting = std::ranges::find(options.table, flag, FlagOf);
    return setting != options.table.end() && options.values.GetAny(*setting) != setting->type;
  });
}

void WarnOfNone(Options& options) {
  const settings::List mentions = options.values.Get(kControllers);
  const bool only_exceptions =
      !mentions.empty() &&
      std::ranges::all_of(mentions, [](const std::string& name) { return name.starts_with('-'); });
  options.Warn(StrCat("--controllers leaves no controller to run",
                      only_exceptions ? ": to run all but those, add * to the list" : ""));
}

void WarnOfRunningTwice(Options& options) {
  std::vector<std::string> off;
  bool beyond_the_eight = false;
  for (const Definition& definition : options.controllers) {
    if (!std::ranges::contains(ReferenceControllers(), definition.name, &ControllerName::name)) {
      continue;
    }
    off.push_back(StrCat('-', definition.name));
    beyond_the_eight |= !IsOfTheEight(definition);
  }
  if (!beyond_the_eight) return;
  options.warnings.push_back(
      StrCat("every kube-controller-manager beside this skiff must have these in its own list of "
             "controllers, or their work is done twice: ",
             Join(off, ",")));
}

}  // namespace

LaterFlags::LaterFlags(const std::vector<Definition>& registry) {
  std::vector<Definition> eight = registry;
  std::erase_if(eight, std::not_fn(IsOfTheEight));
  const settings::Table without_effect_then = FlagsWithoutEffect(AllSettings(eight));
  for (const AnySetting& setting : AllSettings(registry)) {
    if (std::ranges::contains(without_effect_then, setting.row.flag, FlagOf)) {
      later_.push_back(setting);
    }
  }
}

settings::Table LaterFlags::Lenient(settings::Table table) const {
  for (const AnySetting& theirs : ReferenceFlags()) {
    if (std::ranges::contains(later_, theirs.row.flag, FlagOf)) {
      *std::ranges::find(table, theirs.row.flag, FlagOf) = theirs;
    }
  }
  return table;
}

void LaterFlags::Reread(const settings::Table& lenient, std::span<const std::string> arguments,
                        std::vector<settings::Assignment>& flags) {
  const auto flag_of = [](const settings::Assignment& given) { return given.setting.row.flag; };
  for (const AnySetting& setting : later_) {
    const auto given = std::ranges::find(flags, setting.row.flag, flag_of);
    if (given == flags.end()) continue;
    settings::Table table = lenient;
    *std::ranges::find(table, setting.row.flag, FlagOf) = setting;
    if (const auto strict = settings::ParseFlags(table, arguments)) {
      *given = *std::ranges::find(*strict, setting.row.flag, flag_of);
    } else {
      faults_.emplace_back(setting.row.flag, strict.error());
      flags.erase(given);
    }
  }
}

Status LaterFlags::Judge(Options& options) const {
  for (const auto& [flag, fault] : faults_) {
    for (const Definition& definition : options.controllers) {
      if (Uses(definition, flag)) return fault;
    }
    options.warnings.push_back(
        StrCat(fault.message(), "; it is ignored, since its controller does not run here"));
  }
  return {};
}

Status ReadControllers(const std::vector<Definition>& registry, const ReferenceSetup& reference,
                       Options& options) {
  Result<ControllerSelection> selection =
      SelectControllers(registry, options.values.Get(kControllers),
                        options.standalone ? Mode::kStandalone : Mode::kBesideReference);
  if (!selection) return selection.error().In("--controllers");
  for (const Definition& definition : selection->enabled) {
    if (IsSetUp(definition, options)) {
      options.controllers.push_back(definition);
    } else if (definition.alias == "csrsigning") {
      options.Warn(StrCat(definition.name,
                          " does not run here, since it lacks --cluster-signing-cert-file or "
                          "--cluster-signing-key-file: no node gets a certificate unless another "
                          "manager signs"));
    }
  }

  std::vector<std::string>& lacking = selection->lacking;
  if (options.standalone) {
    std::erase_if(lacking, [&](const std::string& name) { return !WouldRun(reference, name); });
  }
  if (!lacking.empty()) {
    options.warnings.push_back(StrCat(
        options.standalone
            ? "kube-controller-manager would run these controllers, which skiff does not have: "
            : "skiff does not have these controllers, so they do not run: ",
        Join(lacking, ", ")));
  }
  options.lacking_controllers = std::move(lacking);
  if (options.controllers.empty()) WarnOfNone(options);
  if (!options.standalone && !options.dry_run) WarnOfRunningTwice(options);
  return {};
}

}  // namespace skiff::manager
