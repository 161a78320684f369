#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/manager/options.h"
#include "pkg/manager/reference.h"
#include "pkg/manager/registry.h"
#include "pkg/settings/flags.h"

namespace skiff::manager {
namespace {

constexpr std::string_view kMarker =
    "<!-- Generated from here on: hack/bazel run //pkg/manager:manager_test -->\n";

std::string Code(std::string_view text) { return text.empty() ? "" : StrCat('`', text, '`'); }

// Outside a code span, Markdown would act on these.
std::string Prose(std::string_view text) {
  std::string out;
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '`') in_code = !in_code;
    if (letter == '|' || (!in_code && (letter == '*' || letter == '<'))) out += '\\';
    out += letter;
  }
  return out;
}

std::string TableRow(const settings::AnySetting& setting, std::string_view key) {
  const settings::Row& row = setting.row;
  const std::string allowed = settings::AllowedValues(setting);
  return StrCat("| `--", row.flag, "` | ", Code(key), " | ", settings::TypeName(setting),
                allowed.empty() ? "" : ": ", allowed, " | ", Code(row.preset), " | ",
                Prose(row.help), " |\n");
}

std::string SettingsBySection(const settings::Table& table) {
  using Section = std::pair<std::string, std::string>;
  std::vector<Section> sections;
  for (const settings::AnySetting& setting : table) {
    const std::string_view key = setting.row.key;
    const size_t dot = key.find('.');
    const std::string title = key.contains('.') ? Code(key.substr(0, dot)) : "General";
    auto section = std::ranges::find(sections, title, &Section::first);
    if (section == sections.end()) section = sections.insert(section, {title, ""});
    section->second += TableRow(setting, key.substr(dot + 1));
  }
  std::string out;
  for (const auto& [title, rows] : sections) {
    out += StrCat("\n## ", title, "\n\n| Flag | Key | Type | Default | Meaning |\n",
                  "|---|---|---|---|---|\n", rows);
  }
  return out;
}

std::string GeneratedPart() {
  std::string out = "\n## Controllers\n\n| Name | Alias | ServiceAccount |\n|---|---|---|\n";
  for (const controller::Definition& definition : Registry()) {
    out += StrCat("| ", Code(definition.name), " | ", Code(definition.alias), " | ",
                  Code(HasOwnAccount(definition.name) ? definition.client_name : ""), " |\n");
  }
  const settings::Table table = AllSettings(Registry());
  std::vector<std::string> unused;
  for (const settings::AnySetting& setting : FlagsWithoutEffect(table)) {
    const bool in_part = setting.row.flag == "feature-gates";
    unused.push_back(StrCat("`--", setting.row.flag, '`', in_part ? " (but for one gate)" : ""));
  }
  std::ranges::sort(unused);
  return StrCat(out, SettingsBySection(table), "\n## Flags without effect\n\n", Join(unused, ",\n"),
                '\n');
}

TEST(SettingsPage, MatchesTheTable) {
  // Only `bazel run` sets this.
  const char* const workspace = secure_getenv("BUILD_WORKSPACE_DIRECTORY");
  const std::string path = StrCat(workspace != nullptr ? workspace : ".", "/docs/settings.md");
  const Result<std::string> page = ReadFile(path);
  ASSERT_TRUE(page && page->contains(kMarker));
  const std::string wanted = StrCat(page->substr(0, page->find(kMarker)), kMarker, GeneratedPart());
  if (workspace != nullptr) std::ofstream(path) << wanted;
  EXPECT_EQ(ReadFile(path).value_or(""), wanted)
      << "Regenerate the page: hack/bazel run //pkg/manager:manager_test";
}

}  // namespace
}  // namespace skiff::manager
