#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "pkg/base/strings.h"
#include "pkg/manager/options.h"
#include "pkg/manager/registry.h"
#include "pkg/manager/selection.h"

namespace skiff::manager {
namespace {

using Arguments = std::vector<std::string>;

constexpr std::string_view kAsReference = "/usr/local/bin/kube-controller-manager";
constexpr settings::Setting<int> kJobWorkers{
    {.flag = "concurrent-job-syncs", .key = "job.workers", .preset = "5", .min = 1}};
constexpr settings::Setting<settings::Path> kRootCa{{.flag = "root-ca-file", .key = "job.ca"}};

Status CheckJob(const settings::Values& values) {
  return values.Get(kRootCa).text.empty() ? Status() : Invalid("--root-ca-file: absent");
}

Result<Invocation> Read(const Arguments& arguments, std::string_view program = "skiff") {
  return ReadCommandLine(
      {{.name = "namespace-controller", .alias = "namespace"},
       {.name = "job-controller",
        .alias = "job",
        .settings = {kJobWorkers, kRootCa},
        .check = CheckJob},
       {.name = "token-cleaner-controller", .alias = "tokencleaner"},
       {.name = "own-controller"}},
      arguments, [](const LogOptions& /*options*/) { return Status(); }, program);
}

Options OptionsOf(const Arguments& arguments, std::string_view program = "skiff") {
  return std::get<Options>(Read(arguments, program).value());
}

std::string ConfigFlag(const std::string& body) {
  const std::string path = testing::TempDir() + "standalone.yaml";
  std::ofstream(path) << "apiVersion: skiff/v1alpha1\nkind: Configuration\n" << body;
  return "--config=" + path;
}

// The controllers' initials, the Lease's name, and whether it gives way to a rival.
std::string Summary(const Arguments& arguments, std::string_view program = "skiff") {
  const Options options = OptionsOf(arguments, program);
  std::string initials;
  for (const auto& definition : options.controllers) initials += definition.name[0];
  return StrCat(initials, ' ', options.election.lease.name, options.rival_lease ? " yields" : "");
}

// The one that has `words`.
std::string Warning(const Arguments& arguments, std::string_view words) {
  std::vector<std::string> warnings = OptionsOf(arguments).warnings;
  std::erase_if(warnings, [&](const std::string& text) { return !text.contains(words); });
  EXPECT_LE(warnings.size(), 1U);
  return Join(warnings, "");
}

TEST(Standalone, ChangesStarAndTheDefaultLease) {
  const std::string alone = "njo kube-controller-manager";
  EXPECT_EQ(Summary({}), "n skiff");
  EXPECT_EQ(Summary({"--controllers=*,job,tokencleaner"}), "njt skiff");
  EXPECT_EQ(Summary({"--standalone"}), alone);
  EXPECT_EQ(Summary({ConfigFlag("standalone: true")}), alone);
  EXPECT_EQ(Summary({}, kAsReference), alone);
  EXPECT_EQ(Summary({"--controllers=*,tokencleaner,-job"}, "kube-controller-manager"),
            "nto kube-controller-manager");
  EXPECT_EQ(Summary({"--standalone=false"}, kAsReference), "n skiff");
  EXPECT_EQ(Summary({ConfigFlag("standalone: false")}, kAsReference), "n skiff");
  EXPECT_EQ(Summary({}, "/kube-controller-manager/skiff"), "n skiff");
}

TEST(Standalone, YieldsToTheReferencesLeaseUnlessItContendsForItOrWritesNothing) {
  EXPECT_EQ(Summary({"--standalone", "--leader-elect-resource-name=skiff"}), "njo skiff yields");
  EXPECT_EQ(Summary({ConfigFlag("leaderElection: {resourceName: skiff}")}, kAsReference),
            "njo skiff yields");
  EXPECT_EQ(Summary({"--standalone", "--leader-elect-resource-namespace=other"}),
            "njo kube-controller-manager yields");
  EXPECT_EQ(Summary({"--standalone", "--leader-elect=false"}), "njo  yields");
  EXPECT_EQ(Summary({"--standalone", "--dry-run"}), "njo ");
  EXPECT_EQ(Summary({"--leader-elect=false"}), "n ");
}

TEST(Standalone, ItsPrintedConfigMeansTheSameUnderAnyName) {
  const std::string path = testing::TempDir() + "printed.yaml";
  std::ofstream(path) << std::get<Printout>(Read({"--print-config"}, kAsReference).value()).text;
  EXPECT_EQ(Summary({"--config", path}), "njo kube-controller-manager");
}

TEST(Standalone, NamesWhatTheReferenceWouldHaveRun) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases{
      {"", "validatingadmissionpolicy-status-controller", true},
      {"", " job-controller", false},
      {"--controllers=*,-ttl", " ttl-controller", false},
      {"--controllers=ttl", " ttl-controller", true},
      {"--controllers=ttl", "cronjob", false},
      {"", "bootstrap-signer", false},
      {"--controllers=*,bootstrapsigner", "bootstrap-signer", true},
      {"--controllers=*,route", "node-route", false},
      {"--allocate-node-cidrs=false", "node-ipam", false},
      {"--allocate-node-cidrs", "node-ipam", true},
      {"--cluster-signing-cert-file=", "-signing-", false},
      {"--cluster-signing-kubelet-client-cert-file=a", "-signing-", true},
      {"", "device-taint", false},
      {"--feature-gates=kube:DRADeviceTaints=true", "device-taint", true},
      {"--feature-gates=AllAlpha=true", "device-taint", true},
      {"--feature-gates=DRADeviceTaints=false,AllAlpha=true", "device-taint", false},
      {"--feature-gates=DynamicResourceAllocation=false", "resourceclaim", false},
  };
  for (const auto& [flag, name, named] : cases) {
    EXPECT_EQ(Warning({"--standalone", flag}, "does not have").contains(name), named)
        << flag << ' ' << name;
  }
}

TEST(BesideTheReference, SaysWhatMustBeOffThere) {
  EXPECT_TRUE(Warning({"--controllers=*,job,own-controller"}, "twice")
                  .ends_with(": -namespace-controller,-job-controller"));
  for (const char* flag : {"", "--controllers=*,own-controller", "--standalone"}) {
    EXPECT_EQ(Warning({flag}, "twice"), "") << flag;
  }
  const std::string their_lease = "--leader-elect-resource-name=kube-controller-manager";
  EXPECT_NE(Warning({their_lease}, "the Lease"), "");
  EXPECT_EQ(Warning({their_lease, "--standalone"}, "the Lease"), "");
}

TEST(BesideTheReference, StarIsTheEightThatSkiffHas) {
  EXPECT_EQ(SelectControllers(Registry(), {"*"}, Mode::kBesideReference)->enabled.size(), 8U);
}

TEST(LaterControllers, FlagsStopTheStartOnlyWhileTheyRun) {
  const std::string none = "--concurrent-job-syncs=0";
  EXPECT_EQ(OptionsOf({none}).values.Get(kJobWorkers), 5);
  EXPECT_TRUE(Warning({none}, "ignored").starts_with(none + ": must be at least 1"));
  EXPECT_TRUE(Read({none, "--standalone", "--controllers=*,-job"}));
  for (const char* on : {"--standalone", "--controllers=job"}) {
    EXPECT_EQ(Read({none, on}).status().message(), none + ": must be at least 1");
    EXPECT_EQ(OptionsOf({none, "--concurrent-job-syncs=7", on}).values.Get(kJobWorkers), 7);
  }
  EXPECT_EQ(OptionsOf({"--root-ca-file=a"}).values.Get(kRootCa).text, "a");
}

TEST(LaterControllers, ChecksRunOnlyAtTheStartOfOneThatIsEnabled) {
  EXPECT_TRUE(Read({"--root-ca-file=a"}));
  EXPECT_TRUE(Read({"--root-ca-file=a", "--standalone", "--print-config"}));
  EXPECT_EQ(Read({"--root-ca-file=a", "--standalone"}).status().message(),
            "--root-ca-file: absent");
  EXPECT_TRUE(Read({ConfigFlag("job: {ca: a}"), "--standalone"})
                  .status()
                  .message()
                  .ends_with(":3: job.ca: absent"));
}

}  // namespace
}  // namespace skiff::manager
