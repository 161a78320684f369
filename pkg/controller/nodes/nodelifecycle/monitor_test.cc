#include "pkg/controller/nodes/nodelifecycle/monitor.h"

#include <gtest/gtest.h>

#include "pkg/controller/taints.h"
#include "test/nodes/node_world.h"

namespace skiff::controller::nodelifecycle {
namespace {

using enum api::ConditionStatus;
using fakes::ErrorReply;
using fakes::kLongAgo;
using fakes::MakeNode;
using fakes::MakePod;
using fakes::NoExecute;
using Lines = std::vector<std::string>;

constexpr const char* kLeaseList =
    "GET /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
constexpr const char* kStatusWrite = "PATCH /api/v1/nodes/node/status";
constexpr const char* kTaintWrite = "PATCH /api/v1/nodes/node";
constexpr const char* kPodWrite = "PATCH /api/v1/namespaces/ns/pods/pod/status";

// "alive" sends heartbeats, and "node" does not.
class MonitorTest : public testing::Test {
 protected:
  explicit MonitorTest(bool dry_run = false) : context_(world_.ContextFor(dry_run)) {
    world_.Start();
    marker_.queue().Open();
    tainter_.queue().Open();
    world_.Put(MakeNode("node"));
    world_.Put(MakePod("pod", "node"));
    world_.server->On(kStatusWrite, [this](const fakes::SeenRequest&) {
      return world_.Reply(MakeNode("node", kUnknown));
    });
    PassAfter(0s);
  }
  ~MonitorTest() override { world_.informers.Stop(); }

  void PassAfter(Duration pause) {
    world_.clock.Step(pause);
    alive_.ready_heartbeat_time = world_.clock.WallNow();
    world_.Put(alive_);
    monitor_.Pass({});
    WriteTaints();
  }
  void ServeQueues() {
    monitor_.ServeQueues();
    WriteTaints();
  }
  void WriteTaints() {
    fakes::Drain(tainter_.queue(), std::bind_front(&Tainter::Reconcile, &tainter_));
  }
  void MarkPods() {
    fakes::Drain(marker_.queue(), std::bind_front(&PodMarker::Reconcile, &marker_));
  }
  void RenewLive() {
    world_.server->On(kLeaseList,
                      fakes::ListReply({fakes::LeaseJson("node", world_.clock.WallNow())}));
  }
  size_t LeaseReads() const { return world_.server->Seen(kLeaseList).size(); }

  fakes::NodeWorld world_;
  Context& context_;
  NodeWriter nodes_{context_};
  PodMarker marker_{context_, nodes_};
  Tainter tainter_{context_, nodes_};
  Monitor monitor_{context_, nodes_, marker_, tainter_};
  api::Node alive_ = MakeNode("alive");
};

TEST_F(MonitorTest, SilentNodeIsUnknownThenItsPodsAreMarkedAndItIsTainted) {
  PassAfter(50s);
  EXPECT_EQ(LeaseReads(), 0U);
  PassAfter(1s);
  MarkPods();  // The node cache still shows Ready.
  ServeQueues();
  EXPECT_EQ(world_.NewWrites(), (Lines{kStatusWrite, kPodWrite, kTaintWrite}));
  EXPECT_EQ(world_.CountEvents("Node node status is now: NodeNotReady"), 1U);
  EXPECT_EQ(world_.CountEvents("Node is not ready"), 1U);
  EXPECT_TRUE(world_.HasMetric(R"(node_collector_evictions_total{zone=""} 1)"));

  PassAfter(1h);
  EXPECT_EQ(world_.NewWrites(), Lines{});
  EXPECT_EQ(LeaseReads(), 1U);
}

TEST_F(MonitorTest, LiveLeaseOverrulesTheCache) {
  RenewLive();
  PassAfter(51s);
  PassAfter(50s);
  EXPECT_EQ(world_.NewWrites(), Lines{});
  PassAfter(1s);
  EXPECT_EQ(world_.NewWrites(), Lines{kStatusWrite});
}

TEST_F(MonitorTest, OutageGrantsOneNewGracePeriod) {
  for (int outage = 0; outage < 2; ++outage) {
    world_.server->Once(kLeaseList, ErrorReply(503));
    PassAfter(51s);
    EXPECT_EQ(world_.NewWrites(), Lines{});
    PassAfter(5s);
  }
  EXPECT_EQ(world_.NewWrites(), Lines{kStatusWrite});
}

TEST_F(MonitorTest, ReadThatHungCountsAsAnOutage) {
  world_.server->On(kLeaseList, [this](const fakes::SeenRequest&) {
    world_.clock.Step(40s);
    return fakes::ListReply({});
  });
  PassAfter(51s);
  EXPECT_EQ(world_.NewWrites(), Lines{});
}

TEST_F(MonitorTest, ConflictRevealsALastMomentHeartbeat) {
  api::Node posted = MakeNode("node");
  posted.ready_heartbeat_time = kLongAgo + 1s;
  world_.PutLive(posted);
  world_.server->Once(kStatusWrite, ErrorReply(409));
  PassAfter(51s);
  MarkPods();
  PassAfter(50s);
  EXPECT_EQ(world_.NewWrites(), Lines{kStatusWrite});
  EXPECT_EQ(world_.CountEvents("Node node status is now: NodeNotReady"), 0U);
}

TEST_F(MonitorTest, ConflictRevealsANamesake) {
  api::Node namesake = MakeNode("node");
  namesake.meta.uid = "other";
  world_.PutLive(namesake);
  world_.server->Once(kStatusWrite, ErrorReply(409));
  PassAfter(51s);
  PassAfter(5s);
  EXPECT_EQ(world_.NewWrites(), Lines{kStatusWrite});
  EXPECT_EQ(world_.CountEvents("Node node event: Removing Node node from Controller"), 1U);
  EXPECT_EQ(world_.CountEvents("Node node event: Registered Node node in Controller"), 2U);
}

TEST_F(MonitorTest, NodeWhoseWritesFailIsLeftOutOfItsZone) {
  world_.server->On(kStatusWrite, ErrorReply(500));
  PassAfter(51s);
  MarkPods();
  EXPECT_EQ(world_.NewWrites(), Lines(5, kStatusWrite));
  EXPECT_TRUE(world_.HasMetric(R"(node_collector_zone_size{zone=""} 1)"));
}

TEST_F(MonitorTest, PodsOfAnUnreadyNodeAreMarkedOnArrivalOrAtItsSilence) {
  world_.Put(MakeNode("node", kFalse));
  PassAfter(5s);
  world_.Put(MakePod("late", "node"));
  MarkPods();
  EXPECT_EQ(world_.NewWrites(), Lines{"PATCH /api/v1/namespaces/ns/pods/late/status"});

  world_.Remove(MakePod("late", "node"));
  PassAfter(51s);
  MarkPods();
  EXPECT_EQ(world_.NewWrites(), (Lines{kStatusWrite, kPodWrite}));
}

TEST_F(MonitorTest, MarkingStopsOnceTheNodeIsReady) {
  PassAfter(51s);
  world_.Put(MakeNode("node"));
  MarkPods();
  EXPECT_EQ(world_.NewWrites(), Lines{kStatusWrite});
}

TEST_F(MonitorTest, PodThatTurnsReadyAgainMakesUsReadTheNode) {
  PassAfter(51s);
  MarkPods();
  EXPECT_EQ(world_.NewWrites(), (Lines{kStatusWrite, kPodWrite}));

  api::Node recovered = MakeNode("node");
  recovered.ready_heartbeat_time = world_.clock.WallNow();
  world_.PutLive(recovered);
  world_.Put(MakePod("pod", "node"));
  PassAfter(5s);
  MarkPods();
  EXPECT_EQ(world_.NewWrites(), Lines{});
}

TEST_F(MonitorTest, RenewedLeaseRevealsARecoveryThatTheNodeCacheMisses) {
  const std::vector<api::Taint> taints = {NoExecute(kUnreachable)};
  world_.Put(MakeNode("node", kUnknown, taints));
  RenewLive();
  PassAfter(51s);
  EXPECT_TRUE(world_.server->Seen("GET /api/v1/nodes/node").empty());

  world_.PutLive(MakeNode("node", kTrue, taints));
  RenewLive();
  PassAfter(51s);
  PassAfter(5s);
  EXPECT_EQ(world_.NewWrites(), Lines{kTaintWrite});
}

TEST_F(MonitorTest, NodeThatRecoversBeforeItsTurnGetsNoTaint) {
  world_.Put(MakeNode("node", kFalse));
  PassAfter(5s);
  world_.PutLive(MakeNode("node"));
  world_.server->Once(kTaintWrite, ErrorReply(409));
  ServeQueues();
  EXPECT_EQ(world_.NewWrites(), Lines{kTaintWrite});
  EXPECT_TRUE(world_.HasMetric(R"(node_collector_evictions_total{zone=""} 0)"));
}

TEST_F(MonitorTest, AllDownShedsTaintsDespiteAFailureAndItsEndRestartsGrace) {
  world_.Put(MakeNode("node", kFalse, {NoExecute(kNotReady)}));
  PassAfter(5s);
  EXPECT_EQ(world_.NewWrites(), Lines{});

  alive_.ready = kFalse;
  world_.server->Once(kTaintWrite, ErrorReply(500));
  world_.server->Once(kTaintWrite, world_.Reply(MakeNode("node", kFalse)));
  for (int pass = 0; pass < 3; ++pass) PassAfter(5s);
  ServeQueues();
  EXPECT_EQ(world_.NewWrites(), Lines(2, kTaintWrite));

  alive_.ready = kTrue;
  PassAfter(25s);
  PassAfter(50s);
  ServeQueues();
  EXPECT_EQ(world_.NewWrites(), Lines{kTaintWrite});
}

TEST_F(MonitorTest, TaintThatLandsAfterAllWentDownIsShed) {
  world_.Put(MakeNode("node", kFalse));
  PassAfter(5s);
  alive_.ready = kFalse;
  world_.server->On(kTaintWrite, [this](const fakes::SeenRequest& request) {
    if (request.body.contains("NoExecute")) PassAfter(5s);
    return world_.Reply(MakeNode("node", kFalse, {NoExecute(kNotReady)}));
  });
  ServeQueues();
  EXPECT_EQ(world_.NewWrites(), Lines(2, kTaintWrite));
  EXPECT_FALSE(world_.server->Writes().back().body.contains("NoExecute"));
}

TEST_F(MonitorTest, TurnThatLapsesOrFailsIsTakenAgainAtTheZonesRate) {
  world_.Put(MakeNode("node", kFalse));
  PassAfter(5s);
  monitor_.ServeQueues();
  PassAfter(10s);
  EXPECT_EQ(world_.NewWrites(), Lines{});

  world_.server->Once(kTaintWrite, ErrorReply(500));
  for (int turn = 0; turn < 2; ++turn) {
    for (int pass = 0; pass < 2; ++pass) {
      ServeQueues();
      PassAfter(5s);
    }
    EXPECT_EQ(world_.NewWrites(), Lines{kTaintWrite});
  }
  EXPECT_TRUE(world_.HasMetric(R"(node_collector_evictions_total{zone=""} 1)"));
}

class DryMonitorTest : public MonitorTest {
 protected:
  DryMonitorTest() : MonitorTest(true) {}
};

TEST_F(DryMonitorTest, SendsAndCountsNothing) {
  world_.Put(MakeNode("node", kFalse));
  for (int pass = 0; pass < 3; ++pass) {
    PassAfter(51s);
    MarkPods();
    ServeQueues();
  }
  EXPECT_EQ(world_.NewWrites(), Lines{});
  EXPECT_TRUE(world_.metrics.Render().contains("skiff_dry_run_writes_total{"));
  EXPECT_TRUE(world_.HasMetric(R"(node_collector_evictions_total{zone=""} 0)"));
}

}  // namespace
}  // namespace skiff::controller::nodelifecycle
