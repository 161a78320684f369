#include "pkg/settings/flags.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/settings/settings_test.h"

namespace skiff::settings {
namespace {

using Arguments = std::vector<std::string>;

TEST(ParseFlags, ReadsTheSyntaxOfKubernetes) {
  struct Case {
    Arguments arguments;
    AnySetting setting;
    Value value;
  };
  const std::vector<Case> cases{
      {{"--pool-workers=7"}, kWorkers, 7},
      {{"--pool_workers", "7"}, kWorkers, 7},
      {{"--pool-workers=0", "--pool-workers=9"}, kWorkers, 9},
      {{"", "--pool-workers=2", "--"}, kWorkers, 2},
      {{"-v", "2"}, kVerbosity, 2},
      {{"-v=3"}, kVerbosity, 3},
      {{"-v4"}, kVerbosity, 4},
      {{"--v=5"}, kVerbosity, 5},
      {{"--on=F"}, kOn, false},
      {{"--on=0", "--on"}, kOn, true},
      {{"--rate", "-1"}, kRate, -1.0},
      {{"--period=1h30m"}, kPeriod, Duration(90min)},
      {{"--period=0"}, kPeriod, Duration(0s)},
      {{"--name=a_b=c"}, kName, std::string("a_b=c")},
      {{"--name", "--on"}, kName, std::string("--on")},
      {{"--items=a,b", "--items=", "--items", "-c"}, kItems, List{"a", "b", "-c"}},
      {{"--items="}, kItems, List{}},
      {{}, kItems, List{"*"}},
      {{"--ignored=secrets", "--ignored=widgets.example.test"},
       kIgnored,
       ResourceList{{"", "secrets"}, {"example.test", "widgets"}}},
  };
  for (const auto& [arguments, setting, value] : cases) {
    const auto parsed = ParseFlags(SampleTable(), arguments);
    ASSERT_TRUE(parsed) << parsed.error();
    EXPECT_TRUE(ValuesOf(*parsed).GetAny(setting) == value) << Join(arguments, " ");
  }
}

TEST(ParseFlags, NamesTheCulprit) {
  const std::vector<std::pair<Arguments, std::string>> cases{
      {{"--pool-worker=2"}, "unknown flag --pool-worker; did you mean --pool-workers?"},
      {{"--password=secret"}, "unknown flag --password; see --help"},
      {{"--flagfile=x"}, "unknown flag --flagfile; see --help"},
      {{"-name=secret"}, "unknown flag -name: a flag starts with two dashes"},
      {{"--on", "false"},
       "unexpected argument \"false\": there are only flags, and a boolean's value goes after ="},
      {{"--name"}, "--name needs a value"},
      {{"--on=yes"}, "--on=yes: must be true or false"},
      {{"--pool-workers=x", "--pool-workers=2"}, "--pool-workers=x: must be a whole number"},
      {{"--pool-workers=51"}, "--pool-workers=51: must be at most 50"},
      {{"--ignored=v1/pods"}, "--ignored=v1/pods: must be like secrets,widgets.example.test"},
      {{"--rate=nan"}, "--rate=nan: must be a number"},
      {{"--period=5"}, "--period=5: must be a duration with a unit, such as 500ms, 15s or 1h30m"},
  };
  for (const auto& [arguments, message] : cases) {
    EXPECT_EQ(ParseFlags(SampleTable(), arguments).status().message(), message);
  }
}

TEST(DescribeFlags, GivesTypeDefaultAndRange) {
  EXPECT_EQ(DescribeFlags({kWorkers}),
            "  --pool-workers integer  (default 5; 1 to 50)\n      How many.\n");
}

}  // namespace
}  // namespace skiff::settings
