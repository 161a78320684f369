#include "pkg/controller/overlay.h"

#include <gtest/gtest.h>

#include "pkg/api/pod.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/pods_test.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller {
namespace {

using Names = std::vector<std::string>;

api::Ptr<api::Pod> Decoded(const TestPod& pod) {
  return *api::Decode<api::Pod>({.bytes = pod.Text()});
}

// "a@1", and "a@1-" if it is terminating.
Names Describe(const std::vector<api::Ptr<api::Pod>>& pods) {
  Names names;
  for (const auto& pod : pods) {
    names.push_back(StrCat(pod->meta.name, '@', pod->meta.resource_version,
                           pod->meta.terminating() ? "-" : ""));
  }
  std::ranges::sort(names);
  return names;
}

class OverlayTest : public testing::Test {
 protected:
  void SetUp() override {
    world_.server->On("GET /api/v1/pods", fakes::ListReply({TestPod().Text()}));
    world_.StartInformers();
    TakeCalls();
  }
  void TearDown() override { world_.informers.Stop(); }

  void Send(std::string_view type, const TestPod& pod) {
    world_.server->SendEvent(kPodsPath, type, pod.Text());
  }
  void Wrote(const TestPod& pod) { EXPECT_TRUE(pods_.Record(web_, Decoded(pod))); }
  Names View() { return Describe(pods_.Lookup(web_)); }

  void ListLive(const std::vector<std::string>& items, std::string_view version) {
    world_.server->Once("GET /api/v1/namespaces/shop/pods", fakes::ListReply(items, version));
    const auto selects = [](const api::Object& pod) {
      return static_cast<const api::Pod&>(pod).labels.Get("app") == "web";
    };
    EXPECT_TRUE(pods_
                    .ListLive({.group = web_,
                               .also = OrphansIn("shop"),
                               .selection = {.ns = "shop", .labels = "app=web"},
                               .selects = selects},
                              {})
                    .ok());
  }

  void Note(std::string call) {
    const std::scoped_lock lock(mutex_);
    calls_.push_back(std::move(call));
  }
  Names TakeCalls() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(calls_, {});
  }

  fakes::FakeWorld world_;
  const Group web_ = ControlledBy({.ns = "shop", .name = "web", .uid = "web"});
  std::mutex mutex_;
  Names calls_;
  Overlay<api::Pod> pods_{
      world_.context,
      kControllerIndex,
      &ControllerKey,
      {.on_overdue = [this](const Group& group) { Note(StrCat("overdue ", group.second)); },
       .on_foreign_change =
           [this](const Group& group, bool deleted) {
             Note(StrCat(deleted ? "deleted " : "changed ", group.second));
           }}};
  Overlay<api::Pod> ungrouped_{world_.context};
};

TEST_F(OverlayTest, ShowsAWriteUntilTheCacheDoes) {
  Wrote({.name = "b", .version = 5});
  Wrote({.version = 6, .app = "new"});
  EXPECT_EQ(View(), (Names{"a@6", "b@5"}));
  Send("MODIFIED", {.version = 2, .app = "between"});
  EXPECT_EQ(Describe(pods_.List()), (Names{"a@6", "b@5"}));
  Send("ADDED", {.name = "b", .version = 5});
  Send("MODIFIED", {.version = 6, .app = "new"});
  EXPECT_EQ(pods_.record_count(), 0);
  EXPECT_EQ(TakeCalls(), Names());
  Send("MODIFIED", {.version = 7});
  EXPECT_EQ(View(), (Names{"a@7", "b@5"}));
  EXPECT_EQ(TakeCalls(), Names{"changed web"});
}

TEST_F(OverlayTest, LateReplyDoesNotBringBackWhatCameAndWent) {
  Send("ADDED", {.name = "b", .version = 5});
  Send("DELETED", {.name = "b", .version = 6});
  Wrote({.name = "b", .version = 5});
  EXPECT_EQ(View(), Names{"a@1"});
}

TEST_F(OverlayTest, EventThatOvertakesItsReplyIsNotForeign) {
  {
    const UntypedOverlay::Pass pass(pods_, web_);
    Send("ADDED", {.name = "b", .version = 5});
    Wrote({.name = "b", .version = 5});
    Send("DELETED", {.version = 6});
    EXPECT_EQ(TakeCalls(), Names());
  }
  EXPECT_EQ(TakeCalls(), Names{"deleted web"});
}

TEST_F(OverlayTest, WriteMovesAnObjectBetweenGroups) {
  Wrote({.version = 5, .owner = ""});
  EXPECT_EQ(View(), Names());
  EXPECT_EQ(Describe(pods_.Lookup(OrphansIn("shop"))), Names{"a@5"});
}

TEST_F(OverlayTest, DeletedObjectIsTerminatingUntilTheCacheAgrees) {
  world_.server->On("DELETE ", fakes::FakeReply{.body = "{}"});
  ASSERT_TRUE(pods_.Delete(*Decoded({}), {}, {}).ok());
  Send("MODIFIED", {.version = 2, .app = "late"});
  EXPECT_EQ(View(), Names{"a@1-"});
  Send("DELETED", {.version = 3});
  EXPECT_EQ(pods_.record_count(), 0);
  Send("ADDED", {.version = 4, .uid = "namesake"});
  EXPECT_EQ(View(), Names{"a@4"});
}

TEST_F(OverlayTest, DoubtLastsUntilAListAndReturnsWithAnUnknownOutcome) {
  EXPECT_TRUE(pods_.InDoubt(web_));
  const auto code = [](int number) { return Status(ApiError{.code = number}); };
  for (const auto& [outcome, doubt] : std::vector<std::pair<Status, bool>>{
           {code(403), false},
           {code(429), false},
           {Status(Fault::kUnreachable, ""), false},
           {code(409), true},
           {code(503), true},
           {Status(Fault::kTimeout, ""), true},
           {Status(Fault::kBroken, ""), true},
           {Malformed(""), true},
       }) {
    ListLive({TestPod().Text()}, "1");
    EXPECT_FALSE(pods_.Record(web_, outcome));
    EXPECT_EQ(pods_.InDoubt(web_), doubt) << outcome;
  }
}

class SharedListTest : public OverlayTest {
 protected:
  void ListLater(std::string_view version) {
    world_.clock.Step(1s);
    ListLive({TestPod().Text()}, version);
  }

  const Group db_ = ControlledBy({.ns = "shop", .name = "db", .uid = "db"});
  const Instant queued_ = world_.clock.Now();
};

TEST_F(SharedListTest, ServesAnotherGroupOnceTheCacheHasCaughtUpWithIt) {
  ListLater("10");
  Send("ADDED", {.name = "b", .version = 9, .owner = "db"});
  EXPECT_FALSE(pods_.ShareList(db_, queued_));
  EXPECT_TRUE(pods_.InDoubt(db_));
  Send("ADDED", {.name = "c", .version = 11});
  ListLater("20");
  EXPECT_TRUE(pods_.ShareList(db_, queued_));
  EXPECT_FALSE(pods_.InDoubt(db_));
}

TEST_F(SharedListTest, ServesNoGroupThatWasQueuedOrDistrustedSince) {
  ListLater("10");
  Send("ADDED", {.name = "b", .version = 11});
  EXPECT_FALSE(pods_.ShareList(db_, world_.clock.Now()));
  pods_.Distrust(db_);
  EXPECT_FALSE(pods_.ShareList(db_, queued_));
}

TEST_F(SharedListTest, SettlesNoOverdueRecord) {
  Wrote({.name = "b", .version = 20, .owner = "db"});
  world_.clock.Step(kRecordPatience);
  ListLater("10");
  Send("ADDED", {.name = "c", .version = 11});
  EXPECT_FALSE(pods_.ShareList(db_, queued_));
}

TEST_F(OverlayTest, ListAddsAndHidesWhatTheCacheHasMissed) {
  Send("ADDED", {.name = "relabelled", .version = 2});
  Send("ADDED", {.name = "unselected", .version = 3, .app = "other"});
  ListLive({TestPod{.name = "b", .version = 8}.Text(),
            TestPod{.name = "theirs", .version = 9, .owner = "db"}.Text()},
           "10");
  EXPECT_EQ(View(), (Names{"b@8", "unselected@3"}));
  // From before the list.
  Send("MODIFIED", {.version = 4, .terminating = true});
  Send("MODIFIED", {.name = "relabelled", .version = 5, .app = "other"});
  EXPECT_EQ(View(), (Names{"b@8", "relabelled@5", "unselected@3"}));
  Send("DELETED", {.version = 6});
  Send("ADDED", {.name = "b", .version = 8});
  EXPECT_EQ(pods_.record_count(), 0);
}

TEST_F(OverlayTest, OverdueRecordIsSettledByAList) {
  ListLive({TestPod().Text()}, "1");
  EXPECT_EQ(pods_.UntilOverdue(web_), std::nullopt);
  Wrote({.name = "b", .version = 5});
  world_.clock.Step(10s);
  EXPECT_EQ(pods_.UntilOverdue(web_), 20s);
  EXPECT_FALSE(pods_.InDoubt(web_));
  world_.clock.Step(25s);
  EXPECT_EQ(pods_.UntilOverdue(web_), 0s);
  EXPECT_TRUE(pods_.InDoubt(web_));
  EXPECT_EQ(View(), (Names{"a@1", "b@5"}));
  ListLive({TestPod().Text()}, "9");
  EXPECT_FALSE(pods_.InDoubt(web_));
  EXPECT_EQ(View(), Names{"a@1"});
  // However late the watch brings it, it must not count: a healthy pod would be surplus.
  world_.clock.Step(1h);
  EXPECT_EQ(View(), Names{"a@1"});
  Send("ADDED", {.name = "b", .version = 5});
  EXPECT_EQ(View(), Names{"a@1"});
  Send("DELETED", {.name = "b", .version = 6});
  EXPECT_EQ(pods_.UntilOverdue(web_), std::nullopt);
}

TEST_F(OverlayTest, RelistThatLacksAWriteMakesItOverdue) {
  Wrote({.name = "b", .version = 5});
  world_.server->SendEvent(kPodsPath, "ERROR", fakes::ErrorReply(410).body);
  ASSERT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(10ms);
    return TakeCalls() == Names{"overdue web"};
  }));
  EXPECT_EQ(pods_.UntilOverdue(web_), 0s);
}

TEST_F(OverlayTest, WriteWhoseReplyFollowsARelistIsOverdue) {
  const UntypedOverlay::Pass pass(pods_, web_);
  world_.server->SendEvent(kPodsPath, "ERROR", fakes::ErrorReply(410).body);
  ASSERT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(10ms);
    return TakeCalls() == Names{"overdue web"};
  }));
  Wrote({.name = "b", .version = 5});
  EXPECT_EQ(pods_.UntilOverdue(web_), 0s);
}

TEST_F(OverlayTest, RecordsAndTrustGoWithTheirOwner) {
  ListLive({TestPod().Text(), TestPod{.name = "b", .version = 5}.Text()}, "5");
  pods_.Forget(web_);
  EXPECT_EQ(pods_.record_count(), 0);
  EXPECT_TRUE(pods_.InDoubt(web_));
}

TEST_F(OverlayTest, OnlyAProvenAbsenceHidesAnObjectAndNotForEver) {
  const api::ObjectKey key{.ns = "shop", .name = "a"};
  world_.server->Once("GET /api/v1/namespaces/shop/pods/a", fakes::ErrorReply(404));
  world_.server->Once("GET /api/v1/namespaces/shop/pods/a", fakes::ErrorReply(404, "a"));
  EXPECT_FALSE(ungrouped_.Get(key, {}));
  EXPECT_NE(ungrouped_.Find(key), nullptr);
  EXPECT_FALSE(ungrouped_.Get(key, {}));
  EXPECT_EQ(ungrouped_.Find(key), nullptr);
  world_.clock.Step(kRecordPatience);
  EXPECT_NE(ungrouped_.Find(key), nullptr);
}

TEST_F(OverlayTest, WithoutGroupsOnlyARecordThatTheCacheLacksExpires) {
  EXPECT_TRUE(ungrouped_.Record(Decoded({.version = 5})));
  EXPECT_TRUE(ungrouped_.Record(Decoded({.name = "b", .version = 6})));
  EXPECT_TRUE(ungrouped_.Record(Decoded({.version = 4})));
  EXPECT_EQ(Describe(ungrouped_.List()), (Names{"a@5", "b@6"}));
  world_.clock.Step(kRecordPatience);
  EXPECT_EQ(Describe(ungrouped_.List()), Names{"a@5"});
}

}  // namespace
}  // namespace skiff::controller
