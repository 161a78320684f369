#include "pkg/manager/selection.h"

#include <algorithm>
#include <array>
#include <map>

#include "pkg/base/strings.h"
#include "pkg/manager/reference.h"

namespace skiff::manager {
namespace {

constexpr auto kEight = std::to_array<std::string_view>({
    "endpoints-controller",
    "endpointslice-controller",
    "endpointslice-mirroring-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "node-lifecycle-controller",
    "pod-garbage-collector-controller",
    "taint-eviction-controller",
});

Result<std::string_view> FullName(const std::vector<ControllerName>& known,
                                  std::string_view typed) {
  std::vector<std::string> spellings;
  for (const auto& [name, alias] : known) {
    if (typed == name || (typed == alias && !alias.empty())) return name;
    spellings.emplace_back(name);
    if (!alias.empty()) spellings.emplace_back(alias);
  }
  const std::string meant = typed.empty() ? "" : NearestMatch(typed, spellings);
  return Invalid(StrCat("unknown controller \"", typed, '"',
                        meant.empty() ? "" : StrCat("; did you mean ", meant, "?")));
}

}  // namespace

bool IsInStar(std::string_view name, Mode mode) {
  return mode == Mode::kStandalone ? !IsOffByDefault(name) : std::ranges::contains(kEight, name);
}

Result<ControllerSelection> SelectControllers(const std::vector<controller::Definition>& registry,
                                              const settings::List& mentions, Mode mode) {
  std::vector<ControllerName> known(std::from_range, ReferenceControllers());
  for (const auto& definition : registry) known.push_back({definition.name, definition.alias});

  std::map<std::string_view, bool> wanted;
  for (const std::string_view mention : mentions) {
    if (mention == "*") continue;
    const bool negated = mention.starts_with('-');
    const Result<std::string_view> name = FullName(known, mention.substr(negated ? 1 : 0));
    if (!name) return name.error();
    wanted.try_emplace(*name, !negated);
  }

  if (std::ranges::contains(mentions, "*")) {
    const auto star = [&](std::string_view name) {
      wanted.try_emplace(name, IsInStar(name, mode));
    };
    for (const auto& definition : registry) star(definition.name);
    // Beside the reference, what skiff lacks is not missed.
    if (mode == Mode::kStandalone) {
      std::ranges::for_each(ReferenceControllers(), star, &ControllerName::name);
    }
  }

  ControllerSelection selection;
  for (const auto& definition : registry) {
    const auto mention = wanted.extract(definition.name);
    if (mention && mention.mapped()) selection.enabled.push_back(definition);
  }
  for (const auto& [name, on] : wanted) {
    if (on) selection.lacking.emplace_back(name);
  }
  return selection;
}

}  // namespace skiff::manager
