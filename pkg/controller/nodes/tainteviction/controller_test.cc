#include "pkg/controller/nodes/tainteviction/controller.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/taints.h"
#include "test/nodes/node_world.h"

namespace skiff::controller::tainteviction {
namespace {

using fakes::ErrorReply;
using fakes::MakePod;
using fakes::NoExecute;
using fakes::Tolerate;
using Lines = std::vector<std::string>;

constexpr const char* kNodeRead = "GET /api/v1/nodes/node";
constexpr const char* kPatch = "PATCH /api/v1/namespaces/ns/pods/pod/status";
constexpr const char* kDelete = "DELETE /api/v1/namespaces/ns/pods/pod";
constexpr const char* kCancelling = "Cancelling deletion of Pod ns/pod";

Lines Evicted() { return {kPatch, kDelete}; }

api::Node NodeWith(std::vector<api::Taint> taints) {
  return fakes::MakeNode("node", api::ConditionStatus::kTrue, std::move(taints));
}

// "pod" tolerates any taint for 300 s.
class EvictionTest : public testing::Test {
 protected:
  explicit EvictionTest(bool dry_run = false) : controller_(world_.ContextFor(dry_run)) {
    world_.Start();
    world_.Put(NodeWith({}));
    world_.Put(pod_);
  }
  ~EvictionTest() override { world_.informers.Stop(); }

  Lines WritesAfter(Duration pause) {
    world_.clock.Step(pause);
    fakes::Drain(schedule_.node_queue(),
                 std::bind_front(&TaintEviction::ReconcileNode, &controller_));
    fakes::Drain(schedule_.pod_queue(),
                 std::bind_front(&TaintEviction::ReconcilePod, &controller_));
    return world_.NewWrites();
  }
  void StartCountdown(std::string_view key = "a") {
    schedule_.Start();
    world_.Put(NodeWith({NoExecute(key)}));
    EXPECT_EQ(WritesAfter(0s), Lines{});
  }

  fakes::NodeWorld world_;
  TaintEviction controller_;
  Schedule& schedule_ = controller_.schedule();
  api::Pod pod_ = MakePod("pod", "node", {Tolerate("", 300)});
};

TEST_F(EvictionTest, EvictsOnceAtTheDeadlineAndByUid) {
  StartCountdown();
  world_.Put(NodeWith({NoExecute("b")}));
  EXPECT_EQ(WritesAfter(299s), Lines{});
  EXPECT_EQ(WritesAfter(1s), Evicted());
  for (const auto& write : world_.server->Writes()) {
    EXPECT_TRUE(write.body.contains(R"("uid":"uid-pod")")) << write.body;
    EXPECT_FALSE(write.body.contains("gracePeriodSeconds")) << write.body;
  }
  world_.Put(NodeWith({NoExecute("c")}));
  EXPECT_EQ(WritesAfter(1h), Lines{});
  world_.Remove(pod_);
  EXPECT_EQ(WritesAfter(0s), Lines{});
  EXPECT_EQ(world_.events.All().size(), 1U);
  EXPECT_TRUE(world_.HasMetric("taint_eviction_controller_pod_deletions_total 1"));
}

TEST_F(EvictionTest, StandbyQueuesNothingAndThenResumesTheCountdown) {
  world_.Put(NodeWith({NoExecute("a", world_.clock.WallNow())}));
  world_.Put(MakePod("other", "elsewhere"));
  EXPECT_EQ(WritesAfter(100s), Lines{});
  schedule_.Start();
  EXPECT_EQ(schedule_.pod_queue().Depth() + schedule_.node_queue().Depth(), 0U);
  EXPECT_EQ(WritesAfter(199s), Lines{});
  EXPECT_EQ(WritesAfter(1s), Evicted());
}

TEST_F(EvictionTest, TaintThatGoesAndComesBackRestartsTheCountdown) {
  StartCountdown();
  world_.Put(NodeWith({}));
  world_.Put(NodeWith({NoExecute("a")}));
  EXPECT_EQ(WritesAfter(200s), Lines{});
  EXPECT_EQ(world_.CountEvents(kCancelling), 1U);
  EXPECT_EQ(WritesAfter(299s), Lines{});
  EXPECT_EQ(WritesAfter(1s), Evicted());
}

TEST_F(EvictionTest, LaterTimeAddedRestartsTheCountdownThoughTheRemovalWasNeverSeen) {
  schedule_.Start();
  world_.Put(NodeWith({NoExecute("a", world_.clock.WallNow())}));
  EXPECT_EQ(WritesAfter(0s), Lines{});
  EXPECT_EQ(WritesAfter(200s), Lines{});
  world_.Put(NodeWith({NoExecute("a", world_.clock.WallNow())}));
  EXPECT_EQ(WritesAfter(0s), Lines{});
  EXPECT_EQ(WritesAfter(299s), Lines{});
  EXPECT_EQ(WritesAfter(1s), Evicted());
}

TEST_F(EvictionTest, StaleNodeCacheEvictsNothing) {
  StartCountdown();
  world_.PutLive(NodeWith({}));
  EXPECT_EQ(WritesAfter(300s), Lines{});
  world_.PutLive(NodeWith({NoExecute("a", world_.clock.WallNow())}));
  EXPECT_EQ(WritesAfter(10s), Lines{});
  EXPECT_EQ(world_.server->Seen(kNodeRead).size(), 2U);
  EXPECT_TRUE(world_.events.All().empty());
}

TEST_F(EvictionTest, StalePodCacheEvictsNothing) {
  StartCountdown();
  world_.PutLive(MakePod("pod", "node", {Tolerate("")}));
  EXPECT_EQ(WritesAfter(300s), Lines{});
  pod_.meta.uid = "namesake";
  world_.PutLive(pod_);
  EXPECT_EQ(WritesAfter(10s), Lines{});
}

TEST_F(EvictionTest, NamesakeGetsItsOwnTime) {
  StartCountdown();
  pod_.meta.uid = "namesake";
  world_.Put(pod_);
  EXPECT_EQ(WritesAfter(200s), Lines{});
  EXPECT_EQ(WritesAfter(299s), Lines{});
  EXPECT_EQ(WritesAfter(1s), Evicted());
}

TEST_F(EvictionTest, OnlyAProvenDeletionOfTheNodeStandsInForItsTaints) {
  StartCountdown();
  world_.Remove(NodeWith({}));
  world_.server->Once(kNodeRead, ErrorReply(500));
  world_.server->Once(kNodeRead, ErrorReply(404));
  EXPECT_EQ(WritesAfter(300s), Lines{});
  EXPECT_EQ(WritesAfter(10s), Lines{});
  EXPECT_EQ(WritesAfter(10s), Evicted());
}

TEST_F(EvictionTest, RetriesWithinTenSecondsAndReadsTheNodeEachTime) {
  StartCountdown();
  world_.server->Once(kPatch, ErrorReply(500));
  EXPECT_EQ(WritesAfter(300s), Lines{kPatch});
  world_.server->On(kDelete, ErrorReply(500));
  for (int attempt = 0; attempt < 20; ++attempt) EXPECT_EQ(WritesAfter(10s), Evicted());
  EXPECT_EQ(world_.server->Seen(kNodeRead).size(), 21U);
  EXPECT_EQ(world_.CountEvents("Marking for deletion Pod ns/pod"), 1U);

  world_.server->On(kDelete, ErrorReply(409));
  EXPECT_EQ(WritesAfter(10s), Evicted());
  EXPECT_EQ(WritesAfter(10s), Lines{});
}

TEST_F(EvictionTest, ManyPodsShareEachReadAndAreAllRetriedInTime) {
  constexpr size_t kPods = 250;
  for (size_t i = 1; i < kPods; ++i) {
    world_.Put(MakePod(StrCat("other-", i), "node", {Tolerate("", 300)}));
  }
  StartCountdown();
  world_.server->On("PATCH ", ErrorReply(500));
  EXPECT_EQ(WritesAfter(300s).size(), kPods);
  EXPECT_EQ(WritesAfter(10s).size(), kPods);
  EXPECT_EQ(world_.server->Seen(kNodeRead).size(), 2U);
}

TEST_F(EvictionTest, RetryDoesNotTrustAnotherPodsEarlierRead) {
  StartCountdown();
  world_.server->Once(kDelete, ErrorReply(500));
  EXPECT_EQ(WritesAfter(300s), Evicted());
  world_.clock.Step(1ms);
  world_.Put(MakePod("other", "node"));
  EXPECT_EQ(WritesAfter(0s).size(), 2U);
  world_.PutLive(NodeWith({}));
  EXPECT_EQ(WritesAfter(1s), Lines{});
}

TEST_F(EvictionTest, TerminatingPodIsDeletedThoughItAlreadyShowsOurCondition) {
  pod_.meta.deletion_time = fakes::kLongAgo;
  world_.Put(pod_);
  StartCountdown();
  world_.server->Once(kDelete, ErrorReply(500));
  EXPECT_EQ(WritesAfter(300s), Evicted());
  pod_.disruption = {{.status = api::ConditionStatus::kTrue, .reason = kCause.reason}};
  world_.Put(pod_);
  EXPECT_EQ(WritesAfter(10s), Lines{kDelete});
  EXPECT_TRUE(world_.HasMetric("taint_eviction_controller_pod_deletions_total 1"));
  world_.Put(NodeWith({NoExecute("b")}));
  EXPECT_EQ(WritesAfter(1h), Lines{});
}

TEST_F(EvictionTest, SlowPatchIsFollowedByAnotherRead) {
  StartCountdown();
  world_.server->On(kPatch, [this](const fakes::SeenRequest&) {
    world_.clock.Step(30s);
    world_.PutLive(NodeWith({}));
    return world_.Reply(NodeWith({}));
  });
  EXPECT_EQ(WritesAfter(300s), Lines{kPatch});
}

TEST_F(EvictionTest, RecoveredNodeGetsTimeToShedItsTaintAfterAPause) {
  StartCountdown(kUnreachable);
  EXPECT_EQ(WritesAfter(1h), Lines{});
  EXPECT_EQ(WritesAfter(49s), Lines{});
  EXPECT_EQ(WritesAfter(1h), Evicted());
}

class DryEvictionTest : public EvictionTest {
 protected:
  DryEvictionTest() : EvictionTest(true) {}
};

TEST_F(DryEvictionTest, ComesToRestWithoutAWrite) {
  StartCountdown();
  EXPECT_EQ(WritesAfter(300s), Lines{});
  EXPECT_EQ(WritesAfter(1h), Lines{});
  EXPECT_EQ(world_.server->Seen(kNodeRead).size(), 1U);
  EXPECT_TRUE(world_.HasMetric("taint_eviction_controller_pod_deletions_total 0"));
}

}  // namespace
}  // namespace skiff::controller::tainteviction
