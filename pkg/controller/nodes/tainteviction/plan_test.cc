#include "pkg/controller/nodes/tainteviction/plan.h"

#include <gtest/gtest.h>

#include <limits>

#include "test/nodes/node_world.h"

namespace skiff::controller::tainteviction {
namespace {

using fakes::MakePod;
using fakes::NoExecute;
using fakes::Tolerate;

constexpr Instant kNow(1000h);
constexpr Time kWallNow = fakes::FakeClock::kStart;
constexpr Deadline kAtOnce{.at = kNow};

Deadline In(Duration time) { return {.at = kNow + time, .counted_down = true}; }

api::Pod PodWith(const std::vector<api::Toleration>& tolerations) {
  api::Pod pod = MakePod("p", "n");
  pod.tolerations = tolerations;
  return pod;
}

TEST(Matches, ByEffectKeyAndValue) {
  const api::Taint taint{.key = "a", .value = "1", .effect = "NoExecute"};
  for (const auto& [toleration, matches] : std::initializer_list<std::pair<api::Toleration, bool>>{
           {{.op = "Exists"}, true},
           {{.key = "a", .op = "Exists", .effect = "NoExecute"}, true},
           {{.key = "a", .value = "1"}, true},
           {{.key = "a", .op = "Equal", .value = "1"}, true},
           {{.op = "Exists", .effect = "NoSchedule"}, false},
           {{.key = "b", .op = "Exists"}, false},
           {{.key = "a"}, false},
           {{.key = "a", .op = "Gt", .value = "2"}, true},
           {{.key = "b", .op = "Gt", .value = "1"}, false}}) {
    EXPECT_EQ(Matches(toleration, taint), matches) << toleration.key << ' ' << toleration.op;
  }
}

TEST(PlanDeadline, FollowsTheFirstMatchOfEachTaint) {
  struct Case {
    const char* name;
    std::vector<api::Toleration> tolerations;
    std::optional<Deadline> current;
    std::optional<Deadline> next;
  };
  const Deadline earlier{.at = kNow - 1s};
  constexpr auto kHuge = std::numeric_limits<std::int64_t>::max();
  for (const Case& test : std::initializer_list<Case>{
           {"unmatched", {Tolerate("a")}, {}, kAtOnce},
           {"unmatched ends a countdown", {Tolerate("a", 9)}, In(5s), kAtOnce},
           {"due stays due", {}, earlier, earlier},
           {"for ever", {Tolerate("a"), Tolerate("b"), Tolerate("c", 1)}, In(5s), {}},
           {"shortest", {Tolerate("a", 9), Tolerate("b", 4)}, {}, In(4s)},
           {"shadowed", {Tolerate("", 9), Tolerate("b", 1)}, {}, In(9s)},
           {"an unknown operator shadows nothing",
            {{.op = "Lt", .seconds = 1}, Tolerate("")},
            {},
            {}},
           {"an unknown operator may match",
            {{.op = "Lt", .seconds = 9}, Tolerate("", 1)},
            {},
            In(9s)},
           {"zero", {Tolerate("", 0)}, {}, kAtOnce},
           {"negative", {Tolerate("", -kHuge)}, {}, kAtOnce},
           {"saturated", {Tolerate("", kHuge)}, {}, In(FromSeconds(1e30))},
           {"not extended", {Tolerate("", 9)}, In(5s), In(5s)},
           {"not shortened", {Tolerate("", 0)}, In(5s), In(5s)},
           {"tolerated after all", {Tolerate("", 9)}, earlier, In(9s)},
       }) {
    const Taints taints = {NoExecute("a", fakes::kLongAgo), NoExecute("b")};
    EXPECT_EQ(PlanDeadline(PodWith(test.tolerations), taints, test.current, kNow), test.next)
        << test.name;
  }
  EXPECT_FALSE(PlanDeadline(PodWith({}), {}, In(5s), kNow));
}

TEST(PlanDeadline, SparesATerminatingPodOnlyAfterItsEviction) {
  api::Pod pod = MakePod("p", "n");
  pod.meta.deletion_time = kWallNow;
  EXPECT_EQ(PlanDeadline(pod, {NoExecute("a")}, {}, kNow), kAtOnce);
  pod.disruption = {{.status = api::ConditionStatus::kTrue, .reason = kCause.reason}};
  EXPECT_FALSE(PlanDeadline(pod, {NoExecute("a")}, {}, kNow));
}

TEST(PlanDeadlineAtStart, CountsTimeServedWithinBounds) {
  struct Case {
    const char* name;
    std::int64_t seconds;
    std::optional<Time> added;
    Time scheduled;
    Duration left;
  };
  for (const Case& test : std::initializer_list<Case>{
           {"from the taint", 300, kWallNow - 100s, kWallNow - 1h, 200s},
           {"from the arrival", 300, kWallNow - 1h, kWallNow - 10s, 290s},
           {"no timeAdded", 300, {}, kWallNow - 1h, 300s},
           {"timeAdded ahead", 300, kWallNow + 1h, kWallNow - 1h, 300s},
           {"overdue", 300, kWallNow - 1h, kWallNow - 1h, 50s},
           {"overdue and short", 10, kWallNow - 1h, kWallNow - 1h, 10s},
           {"ancient", 300, Time(std::chrono::years(-1900)), Time(std::chrono::years(-1900)), 50s},
       }) {
    api::Pod pod = PodWith({Tolerate("a", test.seconds), Tolerate("", 400)});
    pod.scheduled_time = test.scheduled;
    const Taints taints = {NoExecute("b", kWallNow - 1s), NoExecute("a", test.added)};
    EXPECT_EQ(PlanDeadlineAtStart(pod, taints, 50s, kNow, kWallNow), In(test.left)) << test.name;
  }
  EXPECT_EQ(PlanDeadlineAtStart(PodWith({}), {NoExecute("a")}, 50s, kNow, kWallNow), kAtOnce);
}

TEST(Confirms, NeedsTheSameTaintsOrAnUntoleratedOne) {
  const api::Pod pod = PodWith({Tolerate("a", 5), Tolerate("b", 5)});
  const api::Taint a = NoExecute("a", kWallNow);
  for (const auto& [live, confirms] :
       std::initializer_list<std::pair<Taints, bool>>{{{a}, true},
                                                      {{NoExecute("b"), a}, true},
                                                      {{NoExecute("c")}, true},
                                                      {{}, false},
                                                      {{NoExecute("b")}, false},
                                                      {{NoExecute("a", kWallNow + 4s)}, false}}) {
    EXPECT_EQ(Confirms(pod, {a}, live), confirms);
  }
}

TEST(PlanDisruptionTarget, KeepsTheTransitionTimeOfATrueCondition) {
  api::Pod pod = MakePod("p", "n");
  pod.generation = 2;
  const auto plan = [&] {
    return PlanDisruptionTarget(pod, {.reason = "R", .message = "m"}, kWallNow)
        .value_or(nullptr)
        .text();
  };
  const std::string common = R"({"type":"DisruptionTarget","status":"True","reason":"R",)"
                             R"("message":"m","observedGeneration":2)";
  EXPECT_EQ(plan(), common + R"(,"lastTransitionTime":"2030-01-01T00:00:00Z"})");
  pod.disruption = {{.status = api::ConditionStatus::kTrue, .reason = "Other"}};
  EXPECT_EQ(plan(), common + "}");
  pod.disruption = {
      {.status = api::ConditionStatus::kTrue, .reason = "R", .observed_generation = 2}};
  EXPECT_EQ(plan(), "null");
}

}  // namespace
}  // namespace skiff::controller::tainteviction
