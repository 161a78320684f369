#include "pkg/controller/nodes/nodelifecycle/plan.h"

#include <gtest/gtest.h>

#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"
#include "pkg/controller/nodes/nodelifecycle/health.h"
#include "pkg/controller/nodes/nodelifecycle/zones.h"
#include "pkg/controller/taints.h"
#include "test/nodes/node_world.h"

namespace skiff::controller::nodelifecycle {
namespace {

using enum api::ConditionStatus;
using fakes::kLongAgo;
using fakes::MakeNode;
using fakes::NoExecute;

constexpr Time kNow = fakes::FakeClock::kStart;
constexpr Instant kStart(1000h);
constexpr GracePeriods kGrace{.monitor = 50s, .startup = 60s};

std::string BodyOf(const Plan& plan) { return plan ? plan->body.text() : "nothing"; }

// The keys of the patch's taints, each from its last slash on.
std::string TaintsOf(const Plan& plan) {
  if (!plan) return "nothing";
  const auto body = JsonDocument::Parse(plan->body.text());
  std::vector<std::string_view> keys;
  for (const JsonView taint : (*body)["spec"]["taints"].Items()) {
    keys.push_back(Split(taint["key"].String(), '/').back());
  }
  return Join(keys, " ");
}

api::Lease RenewedAt(Time time, const Symbol& version = "1") {
  api::Lease lease;
  lease.meta.resource_version = version;
  lease.spec.renew_time = time;
  return lease;
}

TEST(Health, GraceStartsAtFirstSightOrAtCreation) {
  const Health posted(MakeNode("n"), kStart, kNow);
  EXPECT_FALSE(posted.IsOverdue(kGrace, kStart + 50s));
  EXPECT_TRUE(posted.IsOverdue(kGrace, kStart + 50s + 1ns));

  const Health mute(MakeNode("n", kAbsent), kStart, kLongAgo + 45s);
  EXPECT_FALSE(mute.IsOverdue(kGrace, kStart + 15s));
  EXPECT_TRUE(mute.IsOverdue(kGrace, kStart + 16s));
}

TEST(Health, WhatCountsAsAHeartbeat) {
  struct Case {
    const char* name;
    api::ConditionStatus ready;
    Time::duration heartbeat_moved;
    Time::duration lease_moved;
    bool heard;
  };
  for (const Case& test : std::initializer_list<Case>{
           {"nothing", kTrue, 0s, 0s, false},
           {"status alone", kFalse, 0s, 0s, false},
           {"later heartbeat", kTrue, 1s, 0s, true},
           {"earlier heartbeat", kTrue, -1s, 0s, true},
           {"Ready disappears", kAbsent, 0s, 0s, true},
           {"later Lease", kTrue, 0s, 1us, true},
           {"earlier Lease", kTrue, 0s, -1h, false},
       }) {
    Health health(MakeNode("n"), kStart, kNow);
    health.Observe(RenewedAt(kNow), kStart);
    api::Node node = MakeNode("n", test.ready);
    if (test.ready != kAbsent) node.ready_heartbeat_time = kLongAgo + test.heartbeat_moved;
    health.Observe(node, kStart + 40s);
    health.Observe(RenewedAt(kNow + test.lease_moved), kStart + 40s);
    EXPECT_EQ(!health.IsOverdue(kGrace, kStart + 70s), test.heard) << test.name;
  }
}

TEST(Health, OlderCachedLeaseDoesNotReplaceALiveOne) {
  Health health(MakeNode("n"), kStart, kNow);
  health.Observe(RenewedAt(kNow, "10"), kStart);
  health.Observe(RenewedAt(kNow - 10s, "9"), kStart + 20s);
  health.Observe(RenewedAt(kNow, "10"), kStart + 40s);
  EXPECT_TRUE(health.IsOverdue(kGrace, kStart + 51s));
}

TEST(Health, RenewalsCountAgainAfterTheClockWasSetBack) {
  Health health(MakeNode("n"), kStart, kNow);
  health.Observe(RenewedAt(kNow, "1"), kStart);
  health.Observe(RenewedAt(kNow - 1h, "2"), kStart + 10s);
  health.Observe(RenewedAt(kNow - 1h + 10s, "3"), kStart + 20s);
  EXPECT_FALSE(health.IsOverdue(kGrace, kStart + 70s));
}

TEST(Health, OwnFirstReadyConditionIsNoHeartbeat) {
  Health health(MakeNode("n", kAbsent), kStart, kNow);
  health.ConfirmSilence();
  health.Observe(MakeNode("n", kUnknown), kStart);
  EXPECT_TRUE(health.silent());
  health.Observe(RenewedAt(kLongAgo), kStart);
  EXPECT_FALSE(health.silent());
}

TEST(Health, IsExcusedOnceBetweenHeartbeats) {
  Health health(MakeNode("n"), kStart, kNow);
  health.Excuse(kStart + 60s);
  health.Excuse(kStart + 100s);
  EXPECT_FALSE(health.IsOverdue(kGrace, kStart + 110s));
  EXPECT_TRUE(health.IsOverdue(kGrace, kStart + 111s));
  health.Observe(RenewedAt(kNow), kStart + 120s);
  health.Excuse(kStart + 200s);
  EXPECT_FALSE(health.IsOverdue(kGrace, kStart + 250s));
}

TEST(PlanUnknown, ChangesPostedConditionsAndAddsMissingOnes) {
  api::Node node = MakeNode("n", kFalse);
  node.memory_pressure = kUnknown;
  node.disk_pressure = kTrue;
  const std::string stopped = R"("status":"Unknown","reason":"NodeStatusUnknown",)"
                              R"("message":"Kubelet stopped posting node status.",)"
                              R"("lastTransitionTime":"2030-01-01T00:00:00Z"})";
  EXPECT_EQ(BodyOf(PlanUnknown(node, kNow)),
            StrCat(R"({"metadata":{"resourceVersion":"1"},"status":{"conditions":[)",
                   R"({"type":"DiskPressure",)", stopped, R"(,{"type":"Ready",)", stopped,
                   R"(,{"type":"PIDPressure","status":"Unknown","reason":"NodeStatusNeverUpdated",)"
                   R"("message":"Kubelet never posted node status.",)"
                   R"("lastTransitionTime":"2030-01-01T00:00:00Z",)"
                   R"("lastHeartbeatTime":"2029-12-31T00:00:00Z"}]}})"));
  node.ready = kUnknown;
  EXPECT_FALSE(PlanUnknown(node, kNow));
}

TEST(PlanNoExecute, AStatusThatWeDoNotKnowEvictsNothingUntilTheNodeIsSilent) {
  const api::Node node = MakeNode("n", api::ParseConditionStatus("Draining"));
  EXPECT_FALSE(AwaitsNoExecute(node));
  EXPECT_FALSE(PlanNoExecute(node, kNow));
  EXPECT_TRUE(BodyOf(PlanUnknown(node, kNow)).contains(R"({"type":"Ready","status":"Unknown")"));
}

TEST(PlanNoSchedule, EachCauseHasItsTaint) {
  const std::initializer_list<std::pair<void (*)(api::Node&), const char*>> cases = {
      {[](api::Node& node) { node.ready = kAbsent; }, "nothing"},
      {[](api::Node& node) { node.ready = kFalse; }, "not-ready"},
      {[](api::Node& node) { node.ready = kUnknown; }, "unreachable"},
      {[](api::Node& node) { node.memory_pressure = kTrue; }, "memory-pressure"},
      {[](api::Node& node) { node.memory_pressure = kUnknown; }, "nothing"},
      {[](api::Node& node) { node.disk_pressure = kTrue; }, "disk-pressure"},
      {[](api::Node& node) { node.pid_pressure = kTrue; }, "pid-pressure"},
      {[](api::Node& node) { node.network_unavailable = kTrue; }, "network-unavailable"},
      {[](api::Node& node) { node.unschedulable = true; }, "unschedulable"}};
  for (const auto& [change, taints] : cases) {
    api::Node node = MakeNode("n");
    change(node);
    EXPECT_EQ(TaintsOf(PlanNoSchedule(node, kNow)), taints);
  }
}

TEST(PlanNoSchedule, KeepsOtherTaintsWholeAndInOrder) {
  const api::Taint stale{.key = kNotReady, .value = "any", .effect = "NoSchedule"};
  const api::Taint foreign{
      .key = "a", .value = "1", .effect = "NoSchedule", .time_added = kLongAgo};
  EXPECT_EQ(
      BodyOf(PlanNoSchedule(MakeNode("n", kUnknown, {foreign, stale, NoExecute(kNotReady)}), kNow)),
      R"({"metadata":{"resourceVersion":"1"},"spec":{"taints":[)"
      R"({"key":"a","effect":"NoSchedule","value":"1","timeAdded":"2029-12-31T00:00:00Z"},)"
      R"({"key":"node.kubernetes.io/not-ready","effect":"NoExecute"},)"
      R"({"key":"node.kubernetes.io/unreachable","effect":"NoSchedule",)"
      R"("timeAdded":"2030-01-01T00:00:00Z"}]}})");
  EXPECT_EQ(BodyOf(PlanNoSchedule(MakeNode("n", kAbsent, {stale}), kNow)),
            R"({"metadata":{"resourceVersion":"1"},"spec":{"taints":null}})");
  EXPECT_FALSE(PlanNoSchedule(MakeNode("n", kFalse, {stale}), kNow));
}

TEST(PlanNoExecute, OnlyAFirstTaintWaitsItsTurn) {
  struct Case {
    api::ConditionStatus ready;
    std::vector<api::Taint> taints;
    const char* out_of_turn;
    const char* in_turn;
  };
  const api::Taint not_ready = NoExecute(kNotReady);
  const api::Taint unreachable = NoExecute(kUnreachable);
  for (const Case& test : std::initializer_list<Case>{
           {kTrue, {}, "nothing", "nothing"},
           {kTrue, {not_ready, NoExecute("a"), unreachable}, "a", "a"},
           {kFalse, {}, "nothing", "not-ready"},
           {kFalse, {not_ready}, "nothing", "nothing"},
           {kFalse, {unreachable}, "not-ready", "not-ready"},
           {kUnknown, {NoExecute("a")}, "nothing", "a unreachable"},
           {kUnknown, {not_ready, unreachable}, "unreachable", "unreachable"},
           {kAbsent, {not_ready}, "nothing", "nothing"},
       }) {
    const api::Node node = MakeNode("n", test.ready, test.taints);
    EXPECT_EQ(TaintsOf(PlanNoExecuteOutOfTurn(node, kNow)), test.out_of_turn);
    EXPECT_EQ(TaintsOf(PlanNoExecute(node, kNow)), test.in_turn);
    EXPECT_EQ(AwaitsNoExecute(node), std::string_view(test.out_of_turn) != test.in_turn);
  }
}

TEST(PlanBetaLabels, CopiesOneWay) {
  api::Node node = MakeNode("n");
  node.labels = {{"beta.kubernetes.io/os", "linux"}};
  EXPECT_FALSE(PlanBetaLabels(node));
  node.labels = node.labels.With("kubernetes.io/os", "linux").With("kubernetes.io/arch", "");
  EXPECT_EQ(BodyOf(PlanBetaLabels(node)),
            R"({"metadata":{"labels":{"beta.kubernetes.io/arch":""}}})");
}

TEST(PlanMarking, NeedsAnUnreadyNodeAndACondition) {
  for (const auto node : {kAbsent, kTrue, kFalse, kUnknown}) {
    for (const auto ready : {kAbsent, kTrue, kFalse, kUnknown}) {
      api::Pod pod = fakes::MakePod("p", "n");
      pod.ready = ready;
      EXPECT_EQ(PlanMarking(pod, MakeNode("n", node), kNow).has_value(),
                (node == kFalse || node == kUnknown) && (ready == kTrue || ready == kUnknown));
    }
  }
  EXPECT_EQ(BodyOf(PlanMarking(fakes::MakePod("p", "n"), MakeNode("n", kUnknown), kNow)),
            R"({"metadata":{"resourceVersion":"1"},"status":{"conditions":[)"
            R"({"type":"Ready","status":"False","lastTransitionTime":"2030-01-01T00:00:00Z"}]}})");
}

constexpr ZonePolicy kPolicy{
    .rate = 1, .secondary_rate = 0.01, .large_size = 50, .unhealthy_share = 0.55};

TEST(Zones, KeyPrefersTheOldLabels) {
  api::Node node = MakeNode("n");
  EXPECT_EQ(ZoneOf(node), "");
  node.labels = {{"topology.kubernetes.io/region", "r"}, {"topology.kubernetes.io/zone", "z"}};
  EXPECT_EQ(ZoneOf(node), std::string("r:\0:z", 5));
  node.labels = node.labels.With("failure-domain.beta.kubernetes.io/zone", "");
  EXPECT_EQ(ZoneOf(node), std::string("r:\0:", 4));
}

TEST(Zones, RateFollowsStateAndSize) {
  for (const auto& [size, not_ready, rate] :
       std::initializer_list<std::tuple<int, int, double>>{{0, 0, 1},
                                                           {3, 2, 1},
                                                           {5, 3, 0},
                                                           {5, 5, 1},
                                                           {20, 10, 1},
                                                           {20, 11, 0},
                                                           {50, 49, 0},
                                                           {51, 50, 0.01},
                                                           {100, 55, 0.01}}) {
    EXPECT_EQ(RateOf({.size = size, .not_ready = not_ready}, kPolicy), rate)
        << not_ready << " of " << size;
  }
}

TEST(TaintLimiter, ChangeOfRateKeepsATokenButMakesNone) {
  TaintLimiter limiter(1, kStart);
  limiter.SetRate(0.1, kStart);
  EXPECT_TRUE(limiter.TryTake(kStart));
  EXPECT_FALSE(limiter.TryTake(kStart + 9s));
  limiter.SetRate(1, kStart + 9s);
  EXPECT_EQ(limiter.next_token(), kStart + 10s);
  limiter.SetRate(0, kStart + 1h);
  EXPECT_FALSE(limiter.TryTake(kStart + 2h));
  limiter.SetRate(1, kStart + 2h);
  EXPECT_FALSE(limiter.TryTake(kStart + 2h));
  EXPECT_TRUE(limiter.TryTake(kStart + 3h));
  EXPECT_FALSE(limiter.TryTake(kStart + 3h));
}

class ZonesTest : public testing::Test {
 protected:
  void Judge(const std::vector<api::Node>& nodes) {
    std::vector<Zones::Member> members;
    members.reserve(nodes.size());
    for (const api::Node& node : nodes) members.push_back({.node = &node});
    zones_.Judge(members, kStart);
  }

  metrics::Registry metrics_;
  Zones zones_{kPolicy, metrics_};
};

TEST_F(ZonesTest, ServesTheOldestFirstAndAFailureLast) {
  Judge({MakeNode("ok"), MakeNode("a"), MakeNode("b", kFalse)});
  Judge({MakeNode("ok"), MakeNode("a", kFalse), MakeNode("b", kFalse)});
  EXPECT_EQ(zones_.TakeTurns(kStart).at(0).node, "b");
  Judge({MakeNode("ok"), MakeNode("b", kFalse), MakeNode("a", kFalse)});
  EXPECT_TRUE(zones_.TakeTurns(kStart + 999ms).empty());
  EXPECT_EQ(zones_.TakeTurns(kStart + 1s).at(0).node, "a");
  EXPECT_EQ(zones_.NextTurn(), kStart + 2s);
  Judge({MakeNode("ok"), MakeNode("b")});
  EXPECT_EQ(zones_.NextTurn(), Instant::max());
}

TEST_F(ZonesTest, ExcludedNodesDoNotCount) {
  api::Node excluded = MakeNode("excluded");
  excluded.labels = {{"node.kubernetes.io/exclude-disruption", ""}};
  Judge({excluded, MakeNode("a", kAbsent), MakeNode("b", kFalse)});
  EXPECT_TRUE(zones_.all_down());
  EXPECT_EQ(zones_.NextTurn(), Instant::max());

  excluded.ready = kFalse;
  Judge({excluded});
  EXPECT_FALSE(zones_.all_down());
  EXPECT_EQ(zones_.NextTurn(), kStart + 1s);
}

TEST_F(ZonesTest, VanishedZoneLooksHealthy) {
  Judge({MakeNode("a"), MakeNode("b", kFalse)});
  EXPECT_TRUE(metrics_.Render().contains("node_collector_zone_health{zone=\"\"} 50\n"));
  Judge({});
  EXPECT_TRUE(metrics_.Render().contains("node_collector_zone_health{zone=\"\"} 100\n"));
  EXPECT_TRUE(metrics_.Render().contains("node_collector_zone_size{zone=\"\"} 0\n"));
}

}  // namespace
}  // namespace skiff::controller::nodelifecycle
