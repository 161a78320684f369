#include <gtest/gtest.h>

#include <atomic>

#include "pkg/api/replica_set.h"
#include "pkg/controller/workloads/batches.h"
#include "pkg/controller/workloads/claims.h"
#include "pkg/controller/workloads/deletion_order.h"
#include "pkg/controller/workloads/pod_template.h"

namespace skiff::controller::workloads {
namespace {

constexpr Time kNow = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

TEST(PlanClaim, TouchesOnlyOrphansAndItsOwn) {
  struct Case {
    std::string_view controller;
    bool matches = true;
    bool owner_terminating = false;
    bool terminating = false;
    Claim claim = Claim::kIgnore;
  };
  for (const Case& one : std::vector<Case>{
           {.controller = "own", .claim = Claim::kKeep},
           {.controller = "own", .owner_terminating = true, .claim = Claim::kKeep},
           {.controller = "own", .terminating = true, .claim = Claim::kKeep},
           {.controller = "own", .matches = false, .claim = Claim::kRelease},
           {.controller = "own", .matches = false, .owner_terminating = true},
           {.controller = "other"},
           {.controller = "other", .matches = false},
           {.claim = Claim::kAdopt},
           {.matches = false},
           {.owner_terminating = true},
           {.terminating = true},
       }) {
    api::Workload owner;
    owner.meta.uid = "own";
    owner.selector.pairs = {{"app", "web"}};
    if (one.owner_terminating) owner.meta.deletion_time = kNow;
    api::ObjectMeta object{
        .owners = {{.uid = "friend"},
                   {.uid = one.controller, .controller = !one.controller.empty()}}};
    if (one.terminating) object.deletion_time = kNow;
    EXPECT_EQ(PlanClaim(owner, object, {{"app", one.matches ? "web" : "db"}}), one.claim);
  }
}

TEST(ClaimPatch, NamesTheVersionThatWasJudged) {
  const auto text = [](Claim claim) {
    return ClaimPatch(claim, api::ReplicaSet::kResource, {.name = "web", .uid = "o"},
                      {.uid = "p", .resource_version = "7"})
        .body.text();
  };
  const std::string start = R"({"metadata":{"uid":"p","resourceVersion":"7","ownerReferences":[)";
  EXPECT_EQ(text(Claim::kRelease), start + R"({"$patch":"delete","uid":"o"}]}})");
  EXPECT_EQ(text(Claim::kAdopt),
            start + R"({"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web","uid":"o",)"
                    R"("controller":true,"blockOwnerDeletion":true}]}})");
}

TEST(PodFromTemplate, TakesTheSpecWholeAndLittleOfTheMetadata) {
  const auto make = [](std::string_view text) {
    return PodFromTemplate(*JsonValue::Parse(text), api::ReplicaSet::kResource, {.name = "web"});
  };
  Result<JsonValue> pod = make(R"({"spec":{"novel":{"n":9007199254740993},"emptyDir":{}},
      "metadata":{"name":"x","namespace":"y","labels":{"a":"b"},"finalizers":["f"]}})");
  ASSERT_TRUE(pod);
  pod->Edit("metadata").Erase("ownerReferences");
  EXPECT_EQ(
      pod->ToJson().text(),
      R"({"apiVersion":"v1","kind":"Pod","metadata":{"finalizers":["f"],"generateName":"web-",)"
      R"("labels":{"a":"b"}},"spec":{"emptyDir":{},"novel":{"n":9007199254740993}}})");
  EXPECT_EQ(make(R"({"metadata":{"labels":{}}})").status().message(),
            "unable to create pods, no labels");
}

TEST(Batches, SlowStartEndsWithTheBatchThatFailed) {
  for (const auto& [failing, sent] :
       std::vector<std::pair<size_t, size_t>>{{0, 1}, {1, 3}, {3, 7}, {7, 10}, {99, 10}}) {
    std::atomic<size_t> count = 0;
    const auto send = [&](size_t index) {
      ++count;
      return index == failing ? Failed("no") : Status();
    };
    EXPECT_EQ(SendWithSlowStart(10, send, {}).ok(), failing == 99);
    EXPECT_EQ(count, sent);
  }
}

TEST(Batches, ConflictDoesNotHideAFailureAndAStopSendsNothing) {
  const auto send = [](size_t index) { return Status(ApiError{.code = index == 5 ? 403 : 409}); };
  EXPECT_EQ(SendAll(20, send, {}).code(), 403);
  const std::stop_source stopped;
  stopped.request_stop();
  EXPECT_EQ(SendAll(20, send, stopped.get_token()).fault(), Fault::kCancelled);
}

TEST(SortForScaleDown, EachKeyOutranksAllLaterOnes) {
  // Each pod has one of these, and so must go before those that have a later one.
  const std::vector<std::function<void(api::Pod&)>> flaws{
      [](api::Pod& pod) { pod.node_name = ""; },
      [](api::Pod& pod) { pod.phase = "Pending"; },
      [](api::Pod& pod) { pod.phase = "Unknown"; },
      [](api::Pod& pod) { pod.ready = api::ConditionStatus::kFalse; },
      [](api::Pod& pod) { pod.rank = {{.cost = INT32_MIN}}; },
      [](api::Pod& pod) { pod.node_name = "crowded"; },
      [](api::Pod& pod) { pod.ready_transition_time.reset(); },
      [](api::Pod& pod) { pod.ready_transition_time = kNow + 1h; },
      [](api::Pod& pod) { pod.ready_transition_time = kNow - 1min; },
      [](api::Pod& pod) { pod.rank = {{.restarts = 1}}; },
      [](api::Pod& pod) { pod.rank = {{.sidecar_restarts = 9}}; },
      [](api::Pod& pod) { pod.creation_time = kNow - 1min; },
      [](api::Pod& pod) { pod.meta.uid = "a"; },
      // Of about the same age as the others, so that the UID decides.
      [](api::Pod& pod) { pod.creation_time = kNow - 59min; },
      [](api::Pod& pod) {
        pod.creation_time = std::chrono::sys_days(std::chrono::year(1) / 1 / 1);
      },
  };
  Pods expected;
  for (const auto& flaw : flaws) {
    api::Pod pod;
    pod.meta.uid = "b";
    pod.node_name = "roomy";
    pod.phase = "Running";
    pod.ready = api::ConditionStatus::kTrue;
    pod.ready_transition_time = pod.creation_time = kNow - 1h;
    flaw(pod);
    expected.push_back(std::make_shared<const api::Pod>(pod));
  }
  Pods pods(expected.rbegin(), expected.rend());
  SortForScaleDown(pods, {{"roomy", 1}, {"crowded", 2}}, kNow);
  EXPECT_EQ(pods, expected);
}

TEST(PodStates, PodTurnsAvailableOnlyWithATimeToCountFrom) {
  const auto ready_since = [](std::optional<Time> since) {
    auto pod = std::make_shared<api::Pod>();
    pod->ready = api::ConditionStatus::kTrue;
    pod->ready_transition_time = since;
    return PodPtr(pod);
  };
  const Pods pods{ready_since({}), ready_since(kNow - 10s), ready_since(kNow - 7s),
                  ready_since(kNow)};
  EXPECT_TRUE(IsAvailable(*pods[0], 0, kNow));
  EXPECT_FALSE(IsAvailable(*pods[0], 10, kNow));
  EXPECT_TRUE(IsAvailable(*pods[1], 10, kNow));
  EXPECT_FALSE(IsAvailable(*pods[2], 10, kNow));
  EXPECT_EQ(UntilNextAvailable(pods, 10, kNow), 3s);
  EXPECT_EQ(UntilNextAvailable(pods, 0, kNow), std::nullopt);
}

}  // namespace
}  // namespace skiff::controller::workloads
