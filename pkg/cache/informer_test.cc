#include "pkg/cache/informer.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "pkg/api/pod.h"
#include "pkg/base/strings.h"
#include "pkg/cache/factory.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

namespace skiff::cache {
namespace {

using fakes::ErrorReply;
using fakes::Eventually;
using fakes::FakeReply;
using fakes::ListReply;

constexpr const char* kPods = "/api/v1/pods";

std::string PodJson(std::string_view name, std::string_view uid, int version,
                    std::string_view node = "") {
  return StrCat(R"({"metadata":{"name":")", name, R"(","uid":")", uid, R"(","resourceVersion":")",
                version, R"("},"spec":{"nodeName":")", node, R"("}})");
}

std::vector<IndexKey> ByNode(const api::Pod& pod) { return {{.first = pod.node_name}}; }

class InformerTest : public testing::Test {
 protected:
  InformerTest() {
    pods_.AddHandler([this](const api::Pod* before, const api::Pod* after) {
      const std::scoped_lock lock(mutex_);
      const char* sign = before == after ? "=" : "~";
      if (before == nullptr) sign = "+";
      if (after == nullptr) sign = "-";
      changes_ += StrCat(sign, (after == nullptr ? before : after)->meta.uid, ' ');
    });
  }
  void TearDown() override { factory_.Stop(); }

  void Start(const std::vector<std::string>& pods) {
    server_->Once("GET", ListReply(pods));
    factory_.Start();
    ASSERT_TRUE(pods_.informer()->WaitForSync({}));
  }
  bool WatchedTimes(size_t count) {
    return Eventually([&] {
      if (server_->Seen("WATCH").size() == count) return true;
      clock_.Step(100ms);
      return false;
    });
  }
  std::string TakeChanges() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(changes_, "");
  }

  fakes::FakeClock clock_;
  metrics::Registry metrics_;
  std::shared_ptr<fakes::FakeTransport> server_ = std::make_shared<fakes::FakeTransport>();
  client::Client client_{server_, {.qps = -1, .retries = 0}, clock_, metrics_};
  SharedInformerFactory factory_{client_, client_, clock_, metrics_, 1h};
  Lister<api::Pod> pods_ = factory_.For<api::Pod>();
  std::mutex mutex_;
  std::string changes_;
};

TEST_F(InformerTest, KeepsStoreAndIndexCurrentAndSkipsEmptyUpdates) {
  const Index<api::Pod> by_node = pods_.AddIndex("node", ByNode);
  Start({PodJson("a", "a1", 1, "x"), PodJson("b", "b1", 1, "x")});
  server_->SendEvent(kPods, "MODIFIED", PodJson("a", "a1", 2, "x"));
  EXPECT_EQ(pods_.Find({.name = "a"})->meta.resource_version, "2");
  server_->SendEvent(kPods, "MODIFIED", PodJson("a", "a1", 3, "y"));
  EXPECT_EQ(by_node.Lookup({.first = "x"}), std::vector{pods_.Find({.name = "b"})});
  server_->SendEvent(kPods, "DELETED", PodJson("b", "b1", 4, "z"));
  EXPECT_EQ(TakeChanges(), "+a1 +b1 ~a1 -b1 ");
  EXPECT_EQ(by_node.Count({.first = "x"}), 0);
  EXPECT_EQ(by_node.Count({.first = "y"}), 1);
}

TEST_F(InformerTest, ARelistFindsDeletionsAndNamesakesAndKeepsWhatIsUnchanged) {
  Start({PodJson("kept", "k1", 1), PodJson("gone", "g1", 1), PodJson("reborn", "r1", 1)});
  const api::Ptr<api::Pod> kept = pods_.Find({.name = "kept"});
  TakeChanges();
  server_->Once("GET", ListReply({PodJson("kept", "k1", 1), PodJson("reborn", "r2", 8)}, "9"));
  server_->SendEvent(kPods, "ERROR", R"({"code":410})");
  ASSERT_TRUE(WatchedTimes(2));
  EXPECT_EQ(TakeChanges(), "-g1 -r1 +r2 ");
  EXPECT_EQ(pods_.Find({.name = "kept"}), kept);
  EXPECT_EQ(pods_.informer()->health().relists, 1);
}

TEST_F(InformerTest, ABadReplyChangesNothingAndIsRetriedWithBackoff) {
  Start({PodJson("a", "a1", 1)});
  TakeChanges();
  FakeReply truncated = ListReply({});
  truncated.body.pop_back();
  for (const FakeReply& reply :
       {truncated, ListReply({R"({"metadata":{"name":"a"},"spec":7})"}), ListReply({}, ""),
        ErrorReply(403), ListReply({PodJson("a", "a1", 1)})}) {
    server_->Once("GET", reply);
  }
  server_->SendEvent(kPods, "DELETED",
                     R"({"metadata":{"name":"a","resourceVersion":"2","finalizers":7}})");
  ASSERT_TRUE(WatchedTimes(2));
  EXPECT_EQ(TakeChanges(), "");
  EXPECT_GE(clock_.elapsed(), 15s);
}

TEST_F(InformerTest, ResumesFromTheLastVersionWithoutAList) {
  const std::string bookmark =
      "{\"type\":\"BOOKMARK\",\"object\":{\"metadata\":{\"resourceVersion\":\"7\"}}}\n";
  for (const FakeReply& reply :
       {FakeReply{.body = bookmark + "{\"type\":\"DEL", .ending = {Fault::kBroken, "reset"}},
        FakeReply{.code = 0, .ending = {Fault::kUnreachable, "refused"}},
        FakeReply{.ending = {Fault::kTimeout, "stalled"}}, ErrorReply(429), FakeReply{}}) {
    server_->Once("WATCH", reply);
  }
  Start({});
  ASSERT_TRUE(WatchedTimes(6));
  EXPECT_EQ(server_->Seen("GET").size(), 1);
  EXPECT_EQ(server_->Seen("WATCH /api/v1/pods?watch=true&resourceVersion=7&").size(), 5);
}

TEST_F(InformerTest, ListsAgainAfterAnOutage) {
  const FakeReply refused{.code = 0, .ending = {Fault::kUnreachable, "refused"}};
  server_->Once("WATCH", refused);
  server_->Once("WATCH", refused);
  server_->On("GET", ListReply({PodJson("new", "n1", 5)}, "5"));
  int relists = 0;
  pods_.informer()->AddRelistHandler([&] { relists += pods_.List().empty() ? 1 : 100; });
  Start({});
  ASSERT_TRUE(WatchedTimes(3));
  EXPECT_EQ(TakeChanges(), "+n1 ");
  EXPECT_EQ(relists, 1);
}

TEST_F(InformerTest, AWatchThatIsCutIsResumedAndCountsAsHealthy) {
  server_->On("WATCH", [&](const fakes::SeenRequest&) {
    if (server_->Seen("WATCH").size() > 1) return ErrorReply(429);
    clock_.Step(10s);
    return FakeReply{.ending = {Fault::kBroken, "closed"}};
  });
  const Instant began = clock_.Now();
  Start({});
  ASSERT_TRUE(Eventually([&] { return server_->Seen("WATCH").size() == 2; }));
  EXPECT_EQ(pods_.informer()->health().last_healthy, began + 10s);
}

TEST_F(InformerTest, MetadataWithoutVersionsIsListedAgainAfterEachWatch) {
  Start({});
  const std::shared_ptr<Informer> widgets =
      factory_.ForMetadata({.group = "g", .version = "v1", .plural = "widgets"});
  server_->Once("GET", ListReply({R"({"metadata":{"name":"a"}})"}, ""));
  server_->Once("WATCH /apis/g",
                FakeReply{.body = R"({"type":"ADDED","object":{"metadata":{"name":"b"}}})"
                                  "\n"});
  factory_.Start();
  ASSERT_TRUE(Eventually([&] { return widgets->store().size() == 2; }));
  server_->Once("GET", ListReply({}, ""));
  ASSERT_TRUE(WatchedTimes(3));
  EXPECT_EQ(widgets->store().size(), 0);
}

TEST_F(InformerTest, ResyncsAndReplaysForALateHandler) {
  Start({PodJson("a", "a1", 1)});
  ASSERT_TRUE(WatchedTimes(1));
  int replayed = 0;
  pods_.AddHandler(
      [&](const api::Pod* before, const api::Pod*) { replayed += before == nullptr ? 1 : 0; });
  clock_.Step(2h);
  server_->SendEvent(kPods, "BOOKMARK", R"({"metadata":{"resourceVersion":"2"}})");
  EXPECT_EQ(TakeChanges(), "+a1 =a1 ");
  EXPECT_EQ(replayed, 1);
}

TEST_F(InformerTest, RunsOnceHoweverOftenItIsAskedForAndStarted) {
  Start({});
  EXPECT_EQ(factory_.For<api::Pod>().informer(), pods_.informer());
  EXPECT_EQ(factory_.ForMetadata(api::Pod::kResource), pods_.informer());
  EXPECT_FALSE(factory_.Remove(pods_.informer(), SharedInformerFactory::Ending::kAtOnce));
  factory_.Start();
  server_->SendEvent(kPods, "ADDED", PodJson("a", "a1", 2));
  EXPECT_EQ(server_->Seen().size(), 2);
}

TEST_F(InformerTest, ALateIndexEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Start({});
  EXPECT_DEATH(pods_.AddIndex("late", ByNode), "the index late comes after the start");
}

TEST_F(InformerTest, ARemovedInformerReadsItsOpenWatchToTheEnd) {
  Start({});
  const api::Resource widgets{.group = "g", .version = "v1", .plural = "widgets"};
  const std::shared_ptr<Informer> informer = factory_.ForMetadata(widgets);
  server_->Once("GET", ListReply({PodJson("w", "w1", 1)}));
  factory_.Start();
  ASSERT_TRUE(WatchedTimes(2));
  EXPECT_TRUE(factory_.Remove(informer, SharedInformerFactory::Ending::kAfterOpenWatch));
  server_->SendEvent("/apis/g/v1/widgets", "DELETED", PodJson("w", "w1", 2));
  EXPECT_EQ(informer->store().size(), 0);
  server_->SendEvent("/apis/g/v1/widgets", "ERROR", R"({"code":404})");
  EXPECT_TRUE(Eventually([&] { return informer->HasEnded(); }));
  EXPECT_NE(factory_.ForMetadata(widgets), informer);
}

TEST_F(InformerTest, AMetadataInformerEndsWithItsLastUser) {
  using enum SharedInformerFactory::Ending;
  const api::Resource widgets{.group = "g", .version = "v1", .plural = "widgets"};
  const std::shared_ptr<Informer> informer = factory_.ForMetadata(widgets);
  EXPECT_EQ(factory_.ForMetadata(widgets), informer);
  EXPECT_FALSE(factory_.Release(informer, kAtOnce));
  EXPECT_FALSE(informer->HasEnded());
  EXPECT_TRUE(factory_.Release(informer, kAtOnce));
  EXPECT_TRUE(informer->HasEnded());

  const std::shared_ptr<Informer> removed = factory_.ForMetadata(widgets);
  EXPECT_TRUE(factory_.Remove(removed, kAfterOpenWatch));
  EXPECT_FALSE(factory_.Release(removed, kAtOnce));
}

TEST_F(InformerTest, AnOptionalTypeLeavesRoomForTheVersionThatIsServed) {
  pods_.informer()->SetOptional();
  const api::Resource older{.version = "v1beta1", .plural = "pods"};
  const std::shared_ptr<Informer> informer = factory_.ForMetadata(older);
  EXPECT_EQ(informer->resource(), older);
  EXPECT_EQ(factory_.ForMetadata(older), informer);
  EXPECT_EQ(factory_.ForMetadata(api::Pod::kResource), pods_.informer());
  EXPECT_TRUE(factory_.Remove(informer, SharedInformerFactory::Ending::kAtOnce));
  EXPECT_EQ(factory_.All().size(), 1);
}

}  // namespace
}  // namespace skiff::cache
