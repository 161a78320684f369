#include "pkg/controller/workloads/deployment/status.h"

#include <gtest/gtest.h>

#include "pkg/controller/workloads/deployment/sets_test.h"

namespace skiff::controller::deployment {
namespace {

constexpr Deeds kJudging{.judges_progress = true};

// Each call is one pass, whose status is stored.
class StatusTest : public testing::Test {
 protected:
  StatusTest() { web_.deadline_seconds = 600; }

  // The conditions' reasons, each with the seconds from the start to its last update.
  std::string Pass(int seconds, const Sets& sets, Deeds deeds = kJudging) {
    web_.status = PlanStatus(web_, sets, deeds, kNow + std::chrono::seconds(seconds));
    std::vector<std::string> words;
    for (const api::DeploymentCondition& each : web_.status.conditions) {
      if (each.type == "Available") continue;
      words.push_back(StrCat(each.reason, '@', (each.update_time.value_or(kNow) - kNow) / 1s));
    }
    return Join(words, " ");
  }

  api::Deployment web_ = Rolling(4);
};

TEST_F(StatusTest, SumsTheSets) {
  web_.generation = 3;
  web_.status.collision_count = 2;
  api::DeploymentStatus status = PlanStatus(web_, SetsOf({{2, 3, {}, 3}, {3, 0, {}, 1}}), {}, kNow);
  EXPECT_EQ(status.conditions.back().reason, "MinimumReplicasAvailable");
  status.conditions.clear();
  EXPECT_EQ(status, (api::DeploymentStatus{.observed_generation = 3,
                                           .replicas = 4,
                                           .updated = 1,
                                           .ready = 3,
                                           .available = 3,
                                           .unavailable = 2,
                                           .collision_count = 2}));
  EXPECT_EQ(PlanStatus(web_, SetsOf({{4, 2}}), {}, kNow).conditions.back().status, "False");
}

TEST_F(StatusTest, ProgressMovesTheDeadlineAndAFinishedRolloutStaysFinished) {
  EXPECT_EQ(Pass(0, SetsOf({{4, 0, {}, 0}}), {true, true}), "NewReplicaSetCreated@0");
  EXPECT_EQ(Pass(10, SetsOf({{4, 0}})), "ReplicaSetUpdated@10");
  EXPECT_EQ(Pass(20, SetsOf({{4, 1}})), "ReplicaSetUpdated@20");
  EXPECT_EQ(web_.status.conditions.back().transition_time, kNow);
  EXPECT_EQ(UntilDeadline(web_, web_.status, kNow + 120s), 501s);
  EXPECT_EQ(Pass(620, SetsOf({{4, 1}})), "ReplicaSetUpdated@20");
  EXPECT_EQ(Pass(621, SetsOf({{4, 1}})), "ProgressDeadlineExceeded@621");
  EXPECT_EQ(UntilDeadline(web_, web_.status, kNow), std::nullopt);
  EXPECT_EQ(Pass(700, SetsOf({{4, 4}})), "NewReplicaSetAvailable@700");
  EXPECT_EQ(Pass(9000, SetsOf({{4, 0}})), "NewReplicaSetAvailable@700");
  EXPECT_EQ(UntilDeadline(web_, web_.status, kNow), std::nullopt);
  web_.deadline_seconds = api::Deployment::kNone;
  EXPECT_EQ(Pass(9000, SetsOf({{4, 0}})), "");
}

TEST_F(StatusTest, ResumingStartsTheDeadlineAfreshButPausingHidesNoTimeOut) {
  const Sets stuck = SetsOf({{4, 0}});
  EXPECT_EQ(Pass(0, stuck, {}), "FoundNewReplicaSet@0");
  web_.paused = true;
  EXPECT_EQ(Pass(10, stuck, {}), "DeploymentPaused@10");
  web_.paused = false;
  EXPECT_EQ(Pass(5000, stuck), "DeploymentResumed@5000");
  EXPECT_EQ(Pass(5601, stuck), "ProgressDeadlineExceeded@5601");
  web_.paused = true;
  EXPECT_EQ(Pass(6000, stuck, {}), "ProgressDeadlineExceeded@5601");
}

TEST_F(StatusTest, MirrorsTheNewSetsFailureBeforeAnOldOnes) {
  web_.deadline_seconds = api::Deployment::kNone;
  Sets sets = SetsOf({{1, 0}, {1, 0}});
  const auto fail = [&](const char* uid, const char* reason) {
    auto set = std::make_shared<api::ReplicaSet>(*sets.Find(uid));
    set->status.conditions = {{"ReplicaFailure", "True", reason, "why", kNow + 5s}};
    sets.Put(set);
  };
  fail("a", "FailedDelete");
  EXPECT_EQ(Pass(10, sets), "FailedDelete@5");
  fail("b", "FailedCreate");
  EXPECT_EQ(Pass(10, sets), "FailedCreate@5");
  EXPECT_EQ(Pass(10, SetsOf({{1, 0}})), "");
}

TEST_F(StatusTest, FailedCreationDoesNotPassForAnObservedGeneration) {
  web_.generation = 2;
  EXPECT_EQ(StatusAfterCollision(web_, kNow), api::DeploymentStatus{.collision_count = 1});
  const api::DeploymentStatus status = StatusAfterCreateError(web_, "no", kNow);
  EXPECT_EQ(status.observed_generation, 0);
  EXPECT_EQ(status.conditions.at(0).reason, "ReplicaSetCreateError");
}

}  // namespace
}  // namespace skiff::controller::deployment
