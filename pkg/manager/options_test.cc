#include "pkg/manager/options.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "pkg/base/strings.h"
#include "pkg/manager/reference.h"
#include "pkg/manager/registry.h"
#include "pkg/settings/value_text.h"

namespace skiff::manager {
namespace {

using Arguments = std::vector<std::string>;

constexpr settings::Setting<bool> kEnableCollector{
    {.flag = "enable-garbage-collector", .key = "garbageCollector.enabled", .preset = "true"}};

std::vector<controller::Definition> SampleRegistry() {
  return {{.name = "garbage-collector-controller",
           .alias = "garbagecollector",
           .enabled = kEnableCollector},
          {.name = "new-controller"}};
}

Result<Invocation> Read(const Arguments& arguments,
                        const std::vector<controller::Definition>& registry = SampleRegistry()) {
  return ReadCommandLine(registry, arguments,
                         [](const LogOptions& /*options*/) { return Status(); });
}

Options OptionsOf(const Arguments& arguments) {
  const Result<Invocation> read = Read(arguments);
  EXPECT_TRUE(read) << read.error();
  return read ? std::get<Options>(*read) : Options();
}

std::string Printed(const Arguments& arguments) {
  const Result<Invocation> read = Read(arguments, Registry());
  EXPECT_TRUE(read) << read.error();
  return read ? std::get<Printout>(*read).text : "";
}

std::string ConfigPath() { return testing::TempDir() + "config.yaml"; }

std::string ConfigFlag(const std::string& body) {
  std::ofstream(ConfigPath()) << "apiVersion: skiff/v1alpha1\nkind: Configuration\n" << body;
  return "--config=" + ConfigPath();
}

std::string Running(const Arguments& arguments) {
  std::string initials;
  for (const auto& definition : OptionsOf(arguments).controllers) initials += definition.name[0];
  return initials;
}

TEST(Controllers, TheFirstMentionDecides) {
  EXPECT_EQ(Running({}), "g");
  EXPECT_EQ(Running({"--standalone"}), "gn");
  EXPECT_EQ(Running({"--controllers="}), "");
  EXPECT_EQ(Running({"--controllers=garbagecollector"}), "g");
  EXPECT_EQ(Running({"--controllers=-garbagecollector"}), "");
  EXPECT_EQ(
      Running({"--standalone", "--controllers=*,-garbagecollector,garbage-collector-controller"}),
      "n");
  EXPECT_EQ(Running({"--controllers=new-controller", "--controllers=-new-controller,*"}), "gn");
  EXPECT_EQ(Running({"--standalone", "--enable-garbage-collector=false"}), "n");
}

TEST(CommandLine, WarnsOnceOfWhatHasNoEffect) {
  const Options options =
      OptionsOf({"--controllers=*,bootstrapsigner,-job,ttl-controller", "--cluster-name", "a",
                 "--allocate-node-cidrs", "--cluster-name=b", "--feature-gates=A=true",
                 "--feature-gates=kube:B=false", "--kube-api-qps=3"});
  EXPECT_EQ(options.warnings,
            Arguments({"these flags have no effect here: --cluster-name --allocate-node-cidrs "
                       "--feature-gates=A=true,kube:B=false",
                       "skiff does not have these controllers, so they do not run: "
                       "bootstrap-signer-controller, ttl-controller"}));
}

TEST(CommandLine, WarnsOfSettingsThatCannotBeMeant) {
  const auto warnings = [](const Arguments& arguments) {
    return Join(std::get<Options>(Read(arguments, Registry()).value()).warnings, "\n");
  };
  for (const char* flag : {"--controllers=", "--controllers=-namespace", "--controllers=route"}) {
    EXPECT_TRUE(warnings({flag}).contains("--controllers leaves no controller to run")) << flag;
  }
  EXPECT_TRUE(warnings({"--controllers=-namespace"}).contains("add *"));
  EXPECT_TRUE(warnings({"--controllers=garbagecollector", "--enable-garbage-collector=false"})
                  .contains("no controller"));
  EXPECT_EQ(warnings({"--unhealthy-zone-threshold=1"}), "");
  EXPECT_TRUE(warnings({ConfigFlag("nodeLifecycle: {unhealthyZoneThreshold: 55}")})
                  .starts_with(ConfigPath() + ":3: nodeLifecycle.unhealthyZoneThreshold is 55,"));
}

TEST(CommandLine, NamesWhatItRefuses) {
  const std::vector<std::pair<Arguments, std::string>> cases{
      {{"--controllers=-garbagecolector"},
       "--controllers: unknown controller \"garbagecolector\"; did you mean garbagecollector?"},
      {{"--controllers=*,"}, "--controllers: unknown controller \"\""},
      {{"--concurrent-job-syncs=many"}, "--concurrent-job-syncs=many: must be a whole number"},
      {{"--feature-gates=A"}, "--feature-gates: \"A\" must be NAME=true or NAME=false"},
      {{"--enable-leader-migration", "--leader-migration-config=a"}, "--leader-migration-config"},
      {{"--kube-api-burst=0"}, "--kube-api-burst: must be at least 1"},
      {{"--vmodule=reflector"}, "--vmodule: \"reflector\" must be PATTERN=N"},
      {{"--leader-elect-lease-duration=10s"}, "--leader-elect-lease-duration"},
      {{"--config=absent.yaml"}, "--config: absent.yaml: No such file"},
  };
  for (const auto& [arguments, start] : cases) {
    const Status status = Read(arguments).status();
    EXPECT_TRUE(status.message().starts_with(start)) << status;
  }
}

TEST(CommandLine, AnswersHelpAndVersion) {
  EXPECT_TRUE(Printed({"-h", "--config=absent.yaml"}).contains("  --kube-api-qps number"));
  EXPECT_TRUE(Printed({"--version"}).starts_with("skiff v"));
  EXPECT_EQ(Printed({"--version=raw"}), Printed({"--version"}));
  EXPECT_EQ(OptionsOf({"--version=v1.34.3"}).warnings.size(), 1);
}

TEST(CommandLine, KeepsNoPasswordOfTheMaster) {
  EXPECT_EQ(OptionsOf({"--master=https://me:se@cret@host:1/a"}).master, "https://host:1/a");
  EXPECT_FALSE(Printed({"--master=me:secret@host", "--print-config"}).contains("secret"));
  for (const char* flag : {"--master=https://me:secret/@host", "--master=https://host?t=secret"}) {
    const Status status = Read({flag}).status();
    EXPECT_TRUE(!status.ok() && !status.message().contains("secret")) << status;
  }
}

TEST(CommandLine, AFeatureGateSetsItsSetting) {
  const std::string on = "preferSameTrafficDistribution: true";
  const std::string gate = "--feature-gates=A=true,kube:PreferSameTrafficDistribution=false";
  const std::string config = ConfigFlag("endpointSlice:\n  " + on);
  EXPECT_FALSE(Printed({gate, config, "--print-config"}).contains(on));
  EXPECT_TRUE(Printed({"--prefer-same-traffic-distribution", gate, "--print-config"}).contains(on));
}

TEST(CommandLine, AnEmptyChoiceIsTheDefault) {
  EXPECT_EQ(Printed({"--tls-min-version=", "--print-config"}), Printed({"--print-config"}));
}

TEST(CommandLine, ADryRunNeedsNoLeaseAndNoToken) {
  const Options options = OptionsOf({"--dry-run", "--use-service-account-credentials"});
  EXPECT_FALSE(options.election.enabled);
  EXPECT_FALSE(options.use_service_accounts);
}

TEST(ConfigFile, LosesToAFlagAndBeatsTheDefault) {
  const std::string config =
      ConfigFlag("controllers: [garbagecollector]\nclientConnection: {qps: 1, burst: 2}");
  const Options options = OptionsOf({"--kube-api-qps=7", config});
  EXPECT_EQ(options.client.qps, 7);
  EXPECT_EQ(options.client.burst, 2);
  EXPECT_EQ(Running({config}), "g");
  EXPECT_EQ(Running({config, "--controllers=new-controller"}), "n");
}

TEST(ConfigFile, IsNamedByChecksThatComeAfterReadingIt) {
  EXPECT_EQ(Read({ConfigFlag("controllers: [nonesuch]")}).status().message(),
            ConfigPath() + ":3: controllers: unknown controller \"nonesuch\"");
  const std::string clash =
      Read({ConfigFlag("leaderElection:\n  leaseDuration: 5s")}).status().message();
  EXPECT_TRUE(clash.starts_with(ConfigPath() + ":4: leaderElection.leaseDuration")) << clash;
  EXPECT_TRUE(clash.contains("--leader-elect-renew-deadline")) << clash;
}

TEST(ConfigFile, WhatIsPrintedLoadsAgain) {
  const std::string printed = Printed({"--print-config", "--kubeconfig=a.conf", "-v2"});
  EXPECT_TRUE(printed.contains("\n  verbosity: 2\n")) << printed;
  std::ofstream(ConfigPath()) << printed;
  EXPECT_EQ(Printed({"--print-config", "--config", ConfigPath()}), printed);
}

TEST(ConfigFile, TheExampleLoads) {
  EXPECT_TRUE(Printed({"--config=config/example.yaml", "--print-config"}).contains("qps: 50\n"));
}

// That file avoids the defaults, and spells each line as it is printed.
TEST(ConfigFile, Version1Alpha1KeepsLoading) {
  const std::string path = "pkg/manager/testdata/v1alpha1.yaml";
  const std::string printed = Printed({"--config", path, "--print-config"});
  std::ifstream file(path);
  int lines = 0;
  for (std::string line; std::getline(file, line); ++lines) {
    EXPECT_TRUE(line.starts_with('#') || printed.contains(line + '\n')) << line;
  }
  EXPECT_GT(lines, 50);
}

TEST(AllSettings, HaveDistinctKeysValidDefaultsAndTheReferencesArity) {
  const settings::Table reference = ReferenceFlags();
  std::set<std::string_view> keys;
  for (const settings::AnySetting& setting : AllSettings(Registry())) {
    const settings::Row& row = setting.row;
    SCOPED_TRACE(row.flag);
    EXPECT_TRUE(row.key.empty() || keys.insert(row.key).second);
    EXPECT_TRUE(settings::ParseValue(setting, row.preset));
    EXPECT_FALSE(row.help.empty());
    for (const settings::AnySetting& theirs : reference) {
      if (theirs.row.flag != row.flag) continue;
      EXPECT_EQ(std::holds_alternative<bool>(theirs.type),
                std::holds_alternative<bool>(setting.type));
    }
  }
}

}  // namespace
}  // namespace skiff::manager
