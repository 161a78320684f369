#include "test/compat/example/controller.h"

#include <gtest/gtest.h>

#include <thread>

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
  void TearDown() override { world_.informers.Stop(); }

  fakes::FakeWorld world_;
  std::unique_ptr<TierController> controller_;
};

TEST_F(TierControllerTest, PatchesOldAndNewNamespaces) {
  world_.server->On("PATCH ", fakes::FakeReply{.body = NamespaceJson("any")});
  const auto patches = [&](std::string_view name) {
    return world_.server->Seen(StrCat("PATCH /api/v1/namespaces/", name));
  };
  const std::jthread leader([&](const std::stop_token& stop) { controller_->Run(stop); });
  ASSERT_TRUE(fakes::Eventually([&] { return !patches("old").empty(); }));
  EXPECT_EQ(patches("old").front().body,
            R"({"metadata":{"resourceVersion":"7","labels":{"example.com/tier":"silver"}}})");

  world_.server->SendEvent("/api/v1/namespaces", "ADDED", NamespaceJson("new"));
  EXPECT_TRUE(fakes::Eventually([&] { return !patches("new").empty(); }));
}

TEST_F(TierControllerTest, RetriesAConflictButNotANamespaceThatIsGone) {
  const auto retries = [&](int code) {
    world_.server->On("PATCH ", fakes::ErrorReply(code));
    return std::holds_alternative<workqueue::Retry>(controller_->Reconcile({.name = "old"}, {}));
  };
  EXPECT_TRUE(retries(409));
  EXPECT_FALSE(retries(404));
}

}  // namespace
}  // namespace skiff::controller::example
