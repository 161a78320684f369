#include "pkg/settings/config_file.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "pkg/settings/settings_test.h"

namespace skiff::settings {
namespace {

std::string WithHeader(const std::string& body) {
  return "apiVersion: skiff/v1alpha1\nkind: Configuration\n" + body;
}

Result<std::vector<Assignment>> Parse(const std::string& text) {
  return ParseConfig(SampleTable(), text, "/etc/c.yaml");
}

TEST(ParseConfig, ReadsAFileHoweverItWasSaved) {
  const std::string plain = WithHeader("on: false\npool:\n  workers: 7\nfile: a.conf\n");
  std::string windows = "\xEF\xBB\xBF";
  for (const char letter : plain) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  std::string old_mac = plain;
  std::ranges::replace(old_mac, '\n', '\r');
  const std::vector<std::string> texts{
      plain,
      windows,
      old_mac,
      "# Comment\n---\n" + plain + "---\n# The end\n",
      WithHeader("on: no\nname:\nitems: ~\npool: {workers: 7, rate: null}\nfile: '/etc/a.conf'"),
      "{\n\t\"kind\":\"Configuration\",\"apiVersion\":\"skiff/v1alpha1\",\n"
      "\t\"on\":false,\"pool\":{\"workers\":7},\"file\":\"a.conf\"}"};
  for (const std::string& text : texts) {
    SCOPED_TRACE(text);
    const auto parsed = Parse(text);
    ASSERT_TRUE(parsed) << parsed.error();
    EXPECT_EQ(parsed->size(), 3);
    const Values values = ValuesOf(*parsed);
    EXPECT_FALSE(values.Get(kOn));
    EXPECT_EQ(values.Get(kWorkers), 7);
    EXPECT_EQ(values.Get(kFile).text, "/etc/a.conf");
  }
}

TEST(ParseConfig, NamesFileLineAndKey) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"pool:\n  worker: 2", "4: pool.worker: unknown key; did you mean workers?"},
      {"pool:\nworkers: 2", "4: workers: unknown key; did you mean pool.workers?"},
      {"pool-workers: 2", "3: pool-workers: unknown key; did you mean pool.workers?"},
      {"pool.workers: 2", "3: pool.workers: unknown key; nest the keys, one for each dot"},
      {"something:", "3: something: unknown key"},
      {"name: a\nname: b", "4: name: repeated key"},
      {"pool:\npool: {}", "4: pool: repeated key"},
      {"kind: Configuration", "3: kind: repeated key"},
      {"pool: 3", "3: pool: must be a section, with keys such as workers"},
      {"pool: {workers: 0}", "3: pool.workers: must be at least 1"},
      {"pool: {workers: 1.5}", "3: pool.workers: must be a whole number"},
      {"pool: {workers: '2'}", "3: pool.workers: must be a number, without quotes"},
      {"on: maybe", "3: on: must be true or false"},
      {"name: [a]", "3: name: must be a single value, not a list or a section"},
      {"items: a,b", R"(3: items: must be a list of short strings, such as ["a", "b"])"},
      {"items: [*]", R"(3: not valid YAML: alias not found after *; write "*" in quotes)"},
      {"pool: {ignored: [{resources: a}]}",
       "3: pool.ignored: unknown key resources; did you mean resource?"},
      {"pool: {ignored: [{resource: a, resource: b}]}", "3: pool.ignored: repeated key resource"},
      {"pool: {ignored: [{resource: widgets.example.test}]}",
       "3: pool.ignored: must be a list such as [{group: example.test, resource: widgets}]"},
      {"pool: {ignored: [{group: apps/v1, resource: deployments}]}",
       "3: pool.ignored: must be a list such as [{group: example.test, resource: widgets}]"},
      {"pool:\n\u00A0workers: 2", "4: \u00A0workers: unknown key; it has a no-break space"},
      {"---\nname: a", "4: text after the end of the first YAML document"},
      {"items: " + std::string(600, '['), "3: nested too deeply"},
  };
  for (const auto& [body, message] : cases) {
    EXPECT_EQ(Parse(WithHeader(body)).status().message(), "/etc/c.yaml:" + message);
  }
}

TEST(ParseConfig, RefusesWhatIsNoConfigFile) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", ":1: apiVersion is missing"},
      {"words", ":1: apiVersion is missing"},
      {",", ":1: text after the end"},
      {"apiVersion: skiff/v1alpha1", ":1: kind is missing"},
      {"new: 1\napiVersion: skiff/v2", ":2: apiVersion: must be skiff/v1alpha1, not \"skiff/v2\""},
      {WithHeader(std::string(kMaxConfigBytes, '#')), ": larger than the limit of 1 MiB"},
  };
  for (const auto& [text, start] : cases) {
    const Status status = Parse(text).status();
    EXPECT_TRUE(status.message().starts_with("/etc/c.yaml" + start)) << status;
  }
}

TEST(ParseConfig, NamesWhatPastingLeftBehind) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {WithHeader("pool:\n\tworkers: 2\n\trate: 1"), "; line 4 is indented with a tab"},
      {WithHeader("name:\u00A0a\non: no"), "; line 3 has a no-break space"},
      {"```yaml\n" + WithHeader("```"), "; line 1 is a Markdown fence"},
  };
  for (const auto& [text, end] : cases) {
    const Status status = Parse(text).status();
    EXPECT_TRUE(status.message().ends_with(end)) << status;
  }
}

TEST(PrintConfig, LoadsAgain) {
  Values values;
  values.Set(kOn, false);
  values.Set(kRate, 1e-7);
  values.Set(kPeriod, 1500us);
  values.Set(kName, "null\n# \"é\": \\");
  values.Set(kItems, {"*", "-a", "no"});
  values.Set(kIgnored, {{"", "secrets"}, {"example.test", "widgets"}});
  values.Set(kFile, {"relative"});
  const auto parsed = Parse(PrintConfig(SampleTable(), values));
  ASSERT_TRUE(parsed) << parsed.error();
  values.Set(kFile, {std::filesystem::current_path() / "relative"});
  for (const AnySetting& setting : SampleTable()) {
    EXPECT_TRUE(ValuesOf(*parsed).GetAny(setting) == values.GetAny(setting)) << setting.row.flag;
  }
}

TEST(RenderConfigz, UsesBothSetsOfNames) {
  Values values;
  values.Set(kIgnored, {{"g", "r"}});
  EXPECT_EQ(RenderConfigz({kOn, kWorkers, kPeriod, kIgnored, kVerbosity}, values).text(),
            R"({"kubecontrollermanager.config.k8s.io":{"Generic":{"On":true,)"
            R"("Pool":{"Period":"15s"}},"Ignored":[{"Group":"g","Resource":"r"}]},)"
            R"("skiff":{"on":true,"pool":{"workers":5,"period":"15s",)"
            R"("ignored":[{"group":"g","resource":"r"}]}}})");
}

}  // namespace
}  // namespace skiff::settings
