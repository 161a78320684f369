#include "test/example/controller.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::example {
namespace {

std::string NamespaceJson(std::string_view name) {
  const Json metadata = Json::Object({{"name", name}, {"uid", name}, {"resourceVersion", "7"}});
  return Json::Object({{"apiVersion", "v1"}, {"kind", "Namespace"}, {"metadata", metadata}}).text();
}

TEST(PlanTier, LabelsOnlyALiveNamespaceWithoutATier) {
  struct Case {
    api::StringMap labels;
    std::optional<Time> deletion_time;
    bool writes = false;
  };
  for (const Case& one : std::vector<Case>{
           {.writes = true},
           {.labels = {{"team", "shop"}}, .writes = true},
           {.labels = {{"example.com/tier", "gold"}}},
           {.deletion_time = Time()},
       }) {
    api::Namespace space;
    space.labels = one.labels;
    space.meta.deletion_time = one.deletion_time;
    EXPECT_EQ(PlanTier(space, "bronze").has_value(), one.writes);
  }
}

class TierControllerTest : public testing::Test {
 protected:
  void SetUp() override {
    world_.settings.Set(kDefaultTier, "silver");
    controller_ = std::make_unique<TierController>(world_.context);
    world_.server->On("GET /api/v1/namespaces", fakes::ListReply({NamespaceJson("old")}));
    world_.StartInformers();
  }
  void TearDown() override {
    stop_.request_stop();
    world_.informers.Stop();
  }

  fakes::FakeWorld world_;
  std::stop_source stop_;
  std::unique_ptr<TierController> controller_;
};

TEST_F(TierControllerTest, PatchesOldAndNewNamespaces) {
  world_.server->On("PATCH ", fakes::FakeReply{.body = NamespaceJson("any")});
  const auto patches = [&](std::string_view name) {
    return world_.server->Seen(StrCat("PATCH /api/v1/namespaces/", name));
  };
  controller_->Run(stop_.get_token());
  ASSERT_TRUE(fakes::Eventually([&] { return !patches("old").empty(); }));
  EXPECT_EQ(patches("old").front().body,
            R"({"metadata":{"resourceVersion":"7","labels":{"example.com/tier":"silver"}}})");

  world_.server->SendEvent("/api/v1/namespaces", "ADDED", NamespaceJson("new"));
  EXPECT_TRUE(fakes::Eventually([&] { return !patches("new").empty(); }));
}

TEST_F(TierControllerTest, KeepsATierThatWasSetMeanwhileThoughTheCacheLacksIt) {
  world_.server->On("PATCH ", fakes::ErrorReply(409));
  world_.server->On("GET /api/v1/namespaces/old",
                    fakes::FakeReply{.body = R"({"metadata":{"name":"old",
      "uid":"old","resourceVersion":"8","labels":{"example.com/tier":"gold"}}})"});
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_TRUE(
        std::holds_alternative<workqueue::Settled>(controller_->Reconcile({.name = "old"}, {})));
  }
  EXPECT_EQ(world_.server->Writes().size(), 1U);
}

TEST_F(TierControllerTest, RetriesUnlessTheNamespaceIsProvedGone) {
  const auto retries = [&](const fakes::FakeReply& reply) {
    world_.server->On("PATCH ", reply);
    return std::holds_alternative<workqueue::Retry>(controller_->Reconcile({.name = "old"}, {}));
  };
  EXPECT_TRUE(retries(fakes::ErrorReply(404)));
  EXPECT_FALSE(retries(fakes::ErrorReply(404, "old")));
}

}  // namespace
}  // namespace skiff::controller::example
