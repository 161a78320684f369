#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "pkg/base/file.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/manager/options.h"
#include "pkg/manager/reference.h"
#include "pkg/manager/registry.h"
#include "pkg/manager/selection.h"

namespace skiff::manager {
namespace {

using controller::Right;
using Words = std::vector<std::string_view>;

constexpr std::string_view kHeader =
    R"(# What each controller asks of the API server. templates/rbac.yaml grants it to those that run.
# Generated from each controller's Definition: hack/bazel run //pkg/manager:manager_test
#
#   account  Its ServiceAccount under useServiceAccountCredentials, whose stock role then covers
#            `reads` and `writes`.
#            Empty for one that always acts as the manager.
#   needs    Keys of the config file. Without one of them it does not run.
#   star     Where `*` turns it on: `beside` kube-controller-manager, and `standalone`.
#   watches  What its caches list and watch, by API group.
#   gets     What it also reads live as the manager, since its stock role lacks that.
#   reads    Its live reads.
#   writes   Withheld in a dry run. An owner's `finalizers` are for blockOwnerDeletion, where the
#            admission plugin OwnerReferencesPermissionEnforcement is on.
)";

std::string_view SectionOf(const Right& right, std::string_view verb) {
  const bool watches = std::ranges::contains(right.verbs, "watch");
  if (verb == "watch" || (verb == "list" && watches)) return "watches";
  if (verb == "get" && watches) return "gets";
  return verb == "get" || verb == "list" ? "reads" : "writes";
}

std::string Watches(const std::vector<Right>& rights) {
  std::map<std::string_view, Words> by_group;
  for (const Right& right : rights) {
    if (std::ranges::contains(right.verbs, "watch")) {
      by_group[right.group].append_range(right.resources);
    }
  }
  Json groups = Json::Object();
  for (const auto& [group, resources] : by_group) groups.Set(group, Json::ArrayOf(resources));
  return StrCat("  watches: ", groups.text(), '\n');
}

std::string Rules(const std::vector<Right>& rights, std::string_view section) {
  std::string rules;
  for (const Right& right : rights) {
    Words verbs = right.verbs;
    std::erase_if(verbs, [&](std::string_view verb) { return SectionOf(right, verb) != section; });
    if (verbs.empty()) continue;
    rules += StrCat("\n    - {apiGroups: ", Json::ArrayOf(Words{right.group}).text(),
                    ", resources: ", Json::ArrayOf(right.resources).text(), ", verbs: [",
                    Join(verbs, ", "), "]}");
  }
  return StrCat("  ", section, ':', rules.empty() ? " []" : rules, '\n');
}

std::string Entry(const controller::Definition& definition) {
  Words modes;
  if (IsInStar(definition.name, Mode::kBesideReference)) modes.emplace_back("beside");
  if (IsInStar(definition.name, Mode::kStandalone)) modes.emplace_back("standalone");
  Words needs;
  for (const auto& setting : NeededSettings(definition.name, AllSettings(Registry()))) {
    needs.push_back(setting.row.key);
  }
  const std::string gets = Rules(definition.rights, "gets");
  return StrCat(
      '\n', definition.name, ":\n",
      definition.alias.empty() ? "" : StrCat("  alias: ", definition.alias, '\n'),
      "  account:", HasOwnAccount(definition.name) ? StrCat(' ', definition.client_name) : "",
      needs.empty() ? "" : StrCat("\n  needs: [", Join(needs, ", "), ']'), "\n  star: [",
      Join(modes, ", "), "]\n", Watches(definition.rights), gets.ends_with("[]\n") ? "" : gets,
      Rules(definition.rights, "reads"), Rules(definition.rights, "writes"));
}

void ExpectChartFile(std::string_view name, const std::string& wanted) {
  // Only `bazel run` sets this.
  const char* const workspace = secure_getenv("BUILD_WORKSPACE_DIRECTORY");
  const std::string path =
      StrCat(workspace != nullptr ? workspace : ".", "/deploy/helm/skiff/", name);
  if (workspace != nullptr) std::ofstream(path) << wanted;
  EXPECT_EQ(ReadFile(path).value_or(""), wanted)
      << "Regenerate the file: hack/bazel run //pkg/manager:manager_test";
}

TEST(ChartRights, AreThoseOfTheDefinitions) {
  std::string wanted(kHeader);
  for (const controller::Definition& definition : Registry()) {
    EXPECT_FALSE(definition.rights.empty()) << definition.name << " declares no rights";
    wanted += Entry(definition);
  }
  ExpectChartFile("controllers.yaml", wanted);
}

TEST(ChartKeys, AreThoseOfTheConfigFile) {
  std::set<std::string_view> keys;
  const settings::Table table = AllSettings(Registry());
  for (const settings::AnySetting& setting : table) keys.insert(setting.row.key);
  keys.erase("");
  std::string wanted =
      "# The keys of `config`. Generated: hack/bazel run //pkg/manager:manager_test\n";
  for (const std::string_view key : keys) wanted += StrCat(key, '\n');
  ExpectChartFile("config-keys.txt", wanted);
}

}  // namespace
}  // namespace skiff::manager
