#include "pkg/client/discovery.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::client {
namespace {

using fakes::FakeReply;

FakeReply Aggregated(std::string body) {
  return {.body = std::move(body),
          .content_type = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"};
}

std::string Names(const std::vector<ServedResource>& resources) {
  std::string names;
  for (const ServedResource& served : resources) {
    names += StrCat(served.resource.ApiVersion(), '/', served.resource.plural, ' ');
  }
  return names;
}

class DiscoveryTest : public testing::Test {
 protected:
  DiscoveryTest() {
    server.On("GET /api", Aggregated(R"({"items":[{"versions":[{"version":"v1","resources":[
        {"resource":"nodes","responseKind":{"kind":"Node"},"scope":"Cluster","verbs":["get"],
         "singularResource":"node","shortNames":["no"]}]}]}]})"));
  }

  fakes::FakeWorld world;
  fakes::FakeTransport& server = *world.server;
};

TEST_F(DiscoveryTest, ReadsTheAggregatedForm) {
  server.On("GET /apis", Aggregated(R"({"items":[{"metadata":{"name":"g"},"versions":[
      {"version":"v3","freshness":"Stale","resources":[
          {"resource":"as","scope":"Namespaced","verbs":["get"]}]},
      {"version":"v2","resources":[{"resource":"as","scope":"Namespaced","verbs":["get"]},
                                   {"resource":"mere-parent","verbs":null}]},
      {"version":"v1","resources":[{"resource":"as","scope":"Namespaced","verbs":["get"]},
                                   {"resource":"bs","scope":"Namespaced","verbs":["get"]}]},
      {"version":"empty"},
      {"version":"odd","resources":[{"resource":"cs","verbs":["delete"]}]}]}]})"));
  const Discovery found = Discover(world.client, {}).value();
  EXPECT_EQ(Names(found.served), "v1/nodes g/v2/as g/v1/as g/v1/bs ");
  EXPECT_EQ(Names(found.Preferred()), "v1/nodes g/v2/as g/v1/bs ");
  EXPECT_EQ(
      found.served[0],
      (ServedResource{
          .resource = {.version = "v1", .plural = "nodes", .kind = "Node", .namespaced = false},
          .verbs = {"get"},
          .singular = "node",
          .short_names = {"no"}}));
  EXPECT_EQ(found.failed,
            (std::map<std::string, std::string>{{"g/odd", "a resource without a scope is listed"},
                                                {"g/v3", "stale GroupVersion discovery: g/v3"}}));
  EXPECT_EQ(server.Seen().size(), 2);
}

TEST_F(DiscoveryTest, ReadsTheLegacyFormAndFailsOnlyTheBrokenVersion) {
  server.On("GET /apis", {.body = R"({"groups":[{"name":"g","preferredVersion":{"version":"v2"},
      "versions":[{"version":"v1"},{"version":"v2"},{"version":"v3"}]}]})"});
  server.On("GET /apis/g/", {.body = R"({"resources":[
      {"name":"as","kind":"A","namespaced":true,"verbs":["list"]},
      {"name":"as/status","kind":"A","namespaced":true,"verbs":["get"]}]})"});
  for (const FakeReply& broken :
       {fakes::ErrorReply(503), fakes::ErrorReply(404), FakeReply{.body = "{}"},
        FakeReply{.body = R"({"resources":[)"}, FakeReply{.body = R"({"resources":[7]})"},
        FakeReply{.body = R"({"resources":[{"name":"a","namespaced":true,"verbs":"get"}]})"}}) {
    server.On("GET /apis/g/v3", broken);
    const Discovery found = Discover(world.client, {}).value();
    EXPECT_EQ(Names(found.served), "v1/nodes g/v2/as g/v1/as ");
    EXPECT_TRUE(found.failed.contains("g/v3")) << broken.body;
  }
}

TEST_F(DiscoveryTest, TooManyResourcesFailOnlyTheirVersion) {
  const std::vector<std::string_view> resources(
      10'001, R"({"resource":"as","scope":"Cluster","verbs":["delete"]})");
  server.On("GET /apis",
            Aggregated(StrCat(
                R"({"items":[{"metadata":{"name":"g"},"versions":[{"version":"v1","resources":[)",
                Join(resources, ","), "]}]}]}")));
  const Discovery found = Discover(world.client, {}).value();
  EXPECT_EQ(Names(found.served), "v1/nodes ");
  EXPECT_EQ(found.failed.at("g/v1"), "more than the limit of 10000 resources are listed");
}

TEST_F(DiscoveryTest, OddOrVeryManyReadOnlyResourcesFailNothing) {
  const std::vector<std::string_view> metrics(
      12'000, R"({"resource":"used_%","scope":"Namespaced","verbs":["get"]})");
  server.On(
      "GET /apis",
      Aggregated(StrCat(
          R"({"items":[{"metadata":{"name":"g"},"versions":[{"version":"v2","freshness":"Novel"},)",
          R"({"version":"v1","resources":[{"resource":"..","scope":"Cluster","verbs":["get"]},)",
          R"({"resource":"no-scope","verbs":["get"]},)", Join(metrics, ","),
          R"(,{"resource":"last","scope":"Namespaced","verbs":["delete"]}]}]}]})")));
  const Discovery found = Discover(world.client, {}).value();
  EXPECT_EQ(Names(found.Preferred()), "v1/nodes g/v1/used_% g/v1/last ");
  EXPECT_EQ(found.answered, (std::set<std::string>{"g/v1", "v1"}));
  EXPECT_TRUE(found.failed.contains("g/v2"));
}

TEST_F(DiscoveryTest, AMalformedListOfGroupsIsNoEmptyAnswer) {
  for (const FakeReply& broken :
       {fakes::ErrorReply(404), FakeReply{}, FakeReply{.body = "{}"}, Aggregated("{}"),
        Aggregated(R"({"items":[{"metadata")"), Aggregated(R"({"items":[7]})"),
        Aggregated(R"({"items":[{"metadata":{"name":"g"},"versions":[{}]}]})"),
        FakeReply{.body = R"({"groups":[{"name":".."}]})"},
        FakeReply{.body = R"({"groups":[{"name":"a%2Fb"}]})"},
        FakeReply{.body = StrCat(R"({"groups":[{"name":")", std::string(254, 'g'), R"("}]})")},
        FakeReply{.body = R"({"groups":[]})", .ending = {Fault::kBroken, "cut"}}}) {
    server.On("GET /apis", broken);
    EXPECT_FALSE(Discover(world.client, {})) << broken.body;
  }
}

}  // namespace
}  // namespace skiff::client
