#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/podgc/controller.h"
#include "pkg/controller/cleanup/podgc/plan.h"
#include "pkg/controller/taints.h"
#include "test/nodes/node_world.h"

namespace skiff::controller::podgc {
namespace {

using enum api::ConditionStatus;
using fakes::ErrorReply;
using fakes::kLongAgo;
using fakes::MakeNode;
using fakes::MakePod;
using Lines = std::vector<std::string>;

constexpr const char* kNodeRead = "GET /api/v1/nodes/node";
constexpr const char* kPatch = "PATCH /api/v1/namespaces/ns/pods/pod/status";
constexpr const char* kDelete = "DELETE /api/v1/namespaces/ns/pods/pod";

api::Pod InPhase(std::string_view name, std::string_view phase, int age = 0, bool evicted = false) {
  api::Pod pod = MakePod(name, "node");
  pod.phase = phase;
  pod.creation_time -= age * 1s;
  pod.evicted = evicted;
  return pod;
}

api::Pod Terminating(api::Pod pod) {
  pod.meta.deletion_time = kLongAgo;
  return pod;
}

api::Pod Held(api::Pod pod) {
  pod.deletion_grace_seconds = 0;
  pod.meta.finalizers = {Symbol("hold")};
  return Terminating(std::move(pod));
}

api::Node OutOfService(std::string_view name, api::ConditionStatus ready) {
  return MakeNode(name, ready, {{.key = controller::kOutOfService, .effect = "PreferNoSchedule"}});
}

template <class T>
std::vector<api::Ptr<T>> Share(std::initializer_list<T> objects) {
  std::vector<api::Ptr<T>> shared;
  for (const T& object : objects) shared.push_back(std::make_shared<T>(object));
  return shared;
}

std::string Names(const Pods& pods) {
  std::vector<Symbol> names;
  for (const auto& pod : pods) names.push_back(pod->meta.name);
  return Join(names, " ");
}

TEST(FindGarbage, TerminatedExcessGoesEvictedFirstThenByAgeAndName) {
  const Pods pods = Share({InPhase("running", "Running", 9), InPhase("unknown", "Unknown", 9),
                           InPhase("novel", "Hibernating", 9), InPhase("pending", "Pending", 9),
                           InPhase("c", "Succeeded", 0, true), InPhase("b", "Failed"),
                           Held(InPhase("held", "Failed", 1)), InPhase("old", "Succeeded", 2),
                           InPhase("evicted", "Failed", 0, true)});
  for (const auto& [threshold, names] : std::initializer_list<std::pair<int, const char*>>{
           {-1, ""}, {0, ""}, {1, "evicted old b"}, {2, "evicted old"}, {4, "evicted"}, {5, ""}}) {
    EXPECT_EQ(Names(FindGarbage(pods, Share({MakeNode("node")}), threshold).terminated), names);
  }
}

TEST(FindGarbage, OnlyAPodWithAKnownEndExpires) {
  using Container = api::PodProgress::Container;
  const Container old{.exit_code = 0, .finish_time = kLongAgo};
  const Container recent{.exit_code = 0, .finish_time = kLongAgo + 2h};
  const auto ended = [](std::string_view name, const std::vector<Container>& containers,
                        std::string_view owner = "ReplicaSet", std::string_view phase = "Failed") {
    api::Pod pod = InPhase(name, phase);
    pod.meta.owners = {{.kind = owner, .controller = true}};
    pod.progress_part = {{.containers = containers}};
    return pod;
  };
  const Pods pods =
      Share({ended("old", {old, old}), ended("recent", {old, recent}), ended("timeless", {}),
             ended("half", {old, {}}), ended("epoch", {{.exit_code = 137, .finish_time = Time()}}),
             ended("init-passed", {{}, {.init = true, .exit_code = 0, .finish_time = kLongAgo}}),
             ended("init-failed", {{}, {.init = true, .exit_code = 1, .finish_time = kLongAgo}}),
             ended("job", {old}, "Job"), ended("running", {old}, "ReplicaSet", "Running")});
  const auto nodes = Share({MakeNode("node")});
  EXPECT_EQ(Names(FindGarbage(pods, nodes, 0, kLongAgo + 1h).expired), "old init-failed");
  EXPECT_EQ(Names(FindGarbage(pods, nodes, 0).expired), "");
}

TEST(FindGarbage, EachPodFallsUnderOneRuleAtMost) {
  const Garbage garbage = FindGarbage(
      Share({Terminating(MakePod("down", "down")), MakePod("not-terminating", "down"),
             Terminating(MakePod("up", "up")), Terminating(MakePod("untainted", "untainted")),
             Terminating(MakePod("unscheduled", "")), MakePod("waiting", ""),
             InPhase("orphan", "Failed"), InPhase("excess", "Failed", 1)}),
      Share({OutOfService("down", kAbsent), OutOfService("up", kTrue),
             MakeNode("untainted", kUnknown)}),
      1);
  EXPECT_EQ(Names(garbage.terminated), "excess");
  ASSERT_EQ(garbage.out_of_service.size(), 1U);
  EXPECT_EQ(Names(garbage.out_of_service.at("down")), "down");
  ASSERT_EQ(garbage.orphaned.size(), 1U);
  EXPECT_EQ(Names(garbage.orphaned.at("node")), "orphan");
  EXPECT_EQ(Names(garbage.unscheduled), "unscheduled");
}

TEST(PlanForceDeletion, WritesOnlyWhatChangesSomething) {
  const auto plan = [](const api::Pod& pod, const Rule& rule) {
    const ForceDeletion writes = PlanForceDeletion(pod, rule, kLongAgo);
    return StrCat(writes.patch ? writes.patch->body.text() : "", writes.deletion ? " delete" : "");
  };
  const std::string failed =
      R"({"metadata":{"uid":"uid-p"},"status":{"phase":"Failed","observedGeneration":0}})";
  EXPECT_EQ(plan(InPhase("p", "Running"), kOutOfService), failed + " delete");
  EXPECT_EQ(plan(Held(InPhase("p", "Pending")), kUnscheduled), failed);
  EXPECT_EQ(plan(InPhase("p", "Succeeded"), kOrphaned), " delete");
  EXPECT_TRUE(plan(InPhase("p", "Running"), kOrphaned).contains(R"("reason":"DeletionByPodGC")"));
}

class PodGcTest : public testing::Test {
 protected:
  PodGcTest() { world_.Start(); }
  ~PodGcTest() override { world_.informers.Stop(); }

  Lines WritesAfter(Duration pause) {
    world_.clock.Step(pause);
    controller_.Sweep({});
    return world_.NewWrites();
  }
  void NoticeOrphan() {
    world_.Remove(MakeNode("node"));
    world_.Put(MakePod("pod", "node"));
    EXPECT_EQ(WritesAfter(0s), Lines{});
  }

  fakes::NodeWorld world_;
  PodGc controller_{world_.ContextFor()};
};

TEST_F(PodGcTest, OrphanGoesAfterItsQuarantineAndAFailureWaitsOneSweep) {
  NoticeOrphan();
  EXPECT_EQ(WritesAfter(39s), Lines{});
  world_.server->Once(kPatch, ErrorReply(500));
  EXPECT_EQ(WritesAfter(1s), Lines{kPatch});
  EXPECT_EQ(WritesAfter(20s), (Lines{kPatch, kDelete}));
  const std::string options = world_.server->Writes().back().body;
  EXPECT_TRUE(options.contains(R"("preconditions":{"uid":"uid-pod"})")) << options;
  EXPECT_TRUE(options.contains(R"("gracePeriodSeconds":0)")) << options;
  EXPECT_TRUE(world_.HasMetric(
      R"(pod_gc_collector_force_delete_pods_total{namespace="ns",reason="orphaned"} 2)"));
  EXPECT_TRUE(world_.HasMetric(
      R"(pod_gc_collector_force_delete_pod_errors_total{namespace="ns",reason="orphaned"} 1)"));
}

TEST_F(PodGcTest, SeriesOfANamespaceGoOnceItIsIdleAndHasNoPods) {
  constexpr const char* kSeries =
      R"(pod_gc_collector_force_delete_pods_total{namespace="ns",reason="orphaned"} 1)";
  const auto has_series_after = [&](Duration pause) {
    EXPECT_EQ(WritesAfter(pause), Lines{});
    return world_.HasMetric(kSeries);
  };
  NoticeOrphan();
  EXPECT_EQ(WritesAfter(40s), (Lines{kPatch, kDelete}));
  world_.Remove(MakePod("pod", "node"));
  EXPECT_TRUE(has_series_after(4min));
  world_.Put(MakePod("waiting", ""));
  EXPECT_TRUE(has_series_after(1min));
  world_.Remove(MakePod("waiting", ""));
  EXPECT_FALSE(has_series_after(0s));
}

TEST_F(PodGcTest, AnyAnswerButAProvenAbsenceStartsTheQuarantineAgain) {
  NoticeOrphan();
  for (const auto& answer : {world_.Reply(MakeNode("node")), ErrorReply(500), ErrorReply(404)}) {
    world_.server->Once(kNodeRead, answer);
    EXPECT_EQ(WritesAfter(20s), Lines{});
    EXPECT_EQ(WritesAfter(20s), Lines{});
  }
  EXPECT_EQ(world_.server->Seen(kNodeRead).size(), 3U);
}

TEST_F(PodGcTest, NodeThatWasBackGetsANewQuarantine) {
  NoticeOrphan();
  world_.Put(MakeNode("node"));
  EXPECT_EQ(WritesAfter(20s), Lines{});
  world_.Remove(MakeNode("node"));
  EXPECT_EQ(WritesAfter(20s), Lines{});
  EXPECT_EQ(WritesAfter(40s), (Lines{kPatch, kDelete}));
}

TEST_F(PodGcTest, OutOfServiceIsConfirmedLive) {
  world_.Put(OutOfService("node", kUnknown));
  world_.Put(Terminating(MakePod("pod", "node")));
  for (const auto& answer : {world_.Reply(OutOfService("node", kTrue)), ErrorReply(500)}) {
    world_.server->Once(kNodeRead, answer);
    EXPECT_EQ(WritesAfter(20s), Lines{});
  }
  EXPECT_EQ(WritesAfter(20s), (Lines{kPatch, kDelete}));
}

TEST_F(PodGcTest, PodThatFinalizersHoldCostsNoRequest) {
  world_.Put(Held(InPhase("pod", "Failed")));
  EXPECT_EQ(WritesAfter(0s), Lines{});
  EXPECT_EQ(WritesAfter(1h), Lines{});
  EXPECT_TRUE(world_.server->Seen(kNodeRead).empty());
}

}  // namespace
}  // namespace skiff::controller::podgc
