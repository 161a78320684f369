#include "pkg/manager/second_manager.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/manager/server_version.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

namespace skiff::manager {
namespace {

TEST(SecondManager, CountsOnlyNewWritesOfOurOwnWork) {
  fakes::FakeClock clock;
  metrics::Registry metrics;
  SecondManager second({{.name = "deployment-controller"}}, clock, metrics);
  const Time start = clock.WallNow();
  const auto entry = [&](std::string_view manager, int second_of_run, std::string_view part) {
    return Json::Object({{"manager", manager},
                         {"time", FormatTime(start + std::chrono::seconds(second_of_run))},
                         {"subresource", part}});
  };
  const auto count_after = [&](std::string_view resource, const Json& entries) {
    const Json object =
        Json::Object({{"metadata", Json::Object({{"name", "a"}, {"managedFields", entries}})}});
    second.Inspect(resource, {.bytes = object.text()});
    return metrics
        .GetCounter({.name = "skiff_second_manager_writes_total"},
                    {{"controller", "deployment-controller"}})
        .Value();
  };
  const std::string_view other = "kube-controller-manager";
  const Json theirs = entry(other, 5, "status");

  EXPECT_EQ(count_after("deployments", Json::Array({theirs})), 0) << "a standby";
  second.BeginLeading();
  EXPECT_EQ(count_after("deployments", Json::Array({entry(other, -1, "status")})), 0);
  EXPECT_EQ(count_after("deployments", Json::Array({entry(other, 5, "scale")})), 0);
  EXPECT_EQ(count_after("deployments", Json::Array({entry("skiff", 5, "status")})), 0);
  EXPECT_EQ(count_after("deployments", Json::Array({theirs, entry("kubectl", 6, "")})), 0);
  EXPECT_EQ(count_after("replicasets", Json::Array({theirs})), 0);
  EXPECT_EQ(count_after("deployments", Json::Array({theirs})), 1);
  EXPECT_EQ(count_after("deployments", Json::Array({theirs, entry("skiff", 5, "status")})), 1);
}

TEST(ServerVersion, IsUntestedOutsideTheRange) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"major":"1","minor":"31","gitVersion":"v1.31.4"})", "tested"},
      {R"({"major":"1","minor":"34+","gitVersion":"v1.34.1-eks-1"})", "tested"},
      {R"({"major":"1","minor":"35+","gitVersion":"v0.0.0-master"})", "v1.35, which is newer"},
      {R"({"major":"","minor":"","gitVersion":"v2.0.1"})", "v2.0.1, which is newer"},
      {R"({"major":"1","minor":"9","gitVersion":"v1.9.0"})", "v1.9.0, which is older"},
  };
  for (const auto& [body, expected] : cases) {
    const auto server = std::make_shared<fakes::FakeTransport>();
    server->On("GET /version", fakes::FakeReply{.body = body});
    metrics::Registry metrics;
    client::Client client(server, {}, SystemClock(), metrics);
    const std::optional<std::string> why = WhyUntested(ReadServerVersion(client, {}).value());
    EXPECT_TRUE(expected == "tested" ? !why : why.value_or("").contains(expected)) << body;
  }
}

}  // namespace
}  // namespace skiff::manager
