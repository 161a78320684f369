#include "pkg/controller/control_loop.h"

#include <gtest/gtest.h>

#include "pkg/api/pod.h"
#include "pkg/api/service.h"
#include "pkg/controller/pods_test.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller {
namespace {

using Names = std::vector<std::string>;

std::string ServiceJson(std::string_view name, std::string_view uid) {
  return StrCat(R"({"metadata":{"namespace":"shop","name":")", name, R"(","uid":")", uid, "\"}}");
}

class ControlLoopTest : public testing::Test {
 protected:
  void Fill() {
    world_.server->On("GET /api/v1/pods", fakes::ListReply({TestPod().Text()}));
    world_.server->On("GET /api/v1/services",
                      fakes::ListReply({ServiceJson("web", "web"), ServiceJson("db", "db"),
                                        ServiceJson("reborn", "another")}));
    world_.StartInformers();
  }
  void TearDown() override {
    stop_.request_stop();
    world_.informers.Stop();
  }

  void Send(std::string_view type, const TestPod& pod) {
    world_.server->SendEvent(kPodsPath, type, pod.Text());
  }

  // The keys reconciled since the last call. The one worker takes them in order.
  Names Reconciled() {
    loop_.queue().Add({.name = "end"});
    Names names;
    EXPECT_TRUE(fakes::Eventually([&] {
      const std::scoped_lock lock(mutex_);
      if (!std::ranges::contains(reconciled_, "end")) return false;
      names = std::exchange(reconciled_, {});
      return true;
    }));
    std::erase(names, "end");
    std::ranges::sort(names);
    return names;
  }

  fakes::FakeWorld world_;
  cache::Lister<api::Pod> pods_ = world_.context.Require<api::Pod>();
  cache::Lister<api::Service> services_ = world_.context.Require<api::Service>();
  std::mutex mutex_;
  Names reconciled_;
  std::stop_source stop_;
  ControlLoop loop_{world_.context,
                    {.name = "test"},
                    1,
                    [this](const workqueue::Key& key, const std::stop_token& /*stop*/) {
                      const std::scoped_lock lock(mutex_);
                      reconciled_.push_back(key.name.str());
                      return workqueue::Settled{};
                    }};
};

TEST_F(ControlLoopTest, ReplaysWhatAStandbyHasSeen) {
  loop_.For(pods_);
  Fill();
  Send("ADDED", {.name = "b", .version = 2});
  Send("ADDED", {.name = "c", .version = 3});
  Send("DELETED", {.name = "c", .version = 4});
  loop_.Start(stop_.get_token());
  EXPECT_EQ(Reconciled(), (Names{"a", "b"}));
  Send("DELETED", {.name = "b", .version = 5});
  EXPECT_EQ(Reconciled(), Names{"b"});
}

TEST_F(ControlLoopTest, QueuesTheFormerAndTheNewControllerButNoNamesake) {
  loop_.For(services_);
  loop_.Owns(pods_, services_);
  Fill();
  loop_.Start(stop_.get_token());
  EXPECT_EQ(Reconciled(), (Names{"db", "reborn", "web"}));
  Send("MODIFIED", {.version = 2, .owner = "db"});
  EXPECT_EQ(Reconciled(), (Names{"db", "web"}));
  Send("MODIFIED", {.version = 3, .owner = "db", .app = "db"});
  EXPECT_EQ(Reconciled(), Names{"db"});
  Send("ADDED", {.name = "b", .version = 4, .owner = "reborn"});
  Send("ADDED", {.name = "c", .version = 5, .owner = ""});
  EXPECT_EQ(Reconciled(), Names());
}

TEST_F(ControlLoopTest, IgnoresUpdatesOfOtherMembers) {
  const auto by_app = [](const api::Pod& pod) {
    return ControlLoop::Keys{{.name = pod.labels.Get("app")}};
  };
  loop_.Watches(
      pods_, by_app,
      {.on_update = Changed(&api::Pod::labels, &api::ObjectMeta::deletion_time), .replay = false});
  Fill();
  loop_.Start(stop_.get_token());
  Send("MODIFIED", {.version = 2, .owner = "db"});
  EXPECT_EQ(Reconciled(), Names());
  Send("MODIFIED", {.version = 3, .app = "db"});
  EXPECT_EQ(Reconciled(), (Names{"db", "web"}));
  Send("MODIFIED", {.version = 4, .app = "db", .terminating = true});
  EXPECT_EQ(Reconciled(), Names{"db"});
}

TEST_F(ControlLoopTest, DelayGathersChangesButNotTheReplay) {
  loop_.For(pods_, {.delay = 1s});
  Fill();
  loop_.Start(stop_.get_token());
  EXPECT_EQ(Reconciled(), Names{"a"});
  Send("MODIFIED", {.version = 2, .app = "db"});
  Send("MODIFIED", {.version = 3, .app = "cache"});
  EXPECT_EQ(Reconciled(), Names());
  world_.clock.Step(1s);
  EXPECT_TRUE(fakes::Eventually([&] { return Reconciled() == Names{"a"}; }));
}

}  // namespace
}  // namespace skiff::controller
