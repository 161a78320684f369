#include "pkg/controller/workloads/replicaset/plan.h"

#include <gtest/gtest.h>

namespace skiff::controller::replicaset {
namespace {

constexpr Time kNow = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

workloads::PodPtr PodOf(Duration age, bool ready, api::StringMap labels = {}) {
  auto pod = std::make_shared<api::Pod>();
  pod->labels = std::move(labels);
  pod->ready_transition_time = pod->creation_time = std::chrono::floor<Time::duration>(kNow - age);
  if (ready) pod->ready = api::ConditionStatus::kTrue;
  return pod;
}

TEST(PlanScaling, ClosesTheGapInStepsOf500) {
  struct Case {
    std::int32_t replicas = 0;
    size_t pods = 0;
    Scaling scaling;
    bool terminating = false;
  };
  for (const Case& one : std::vector<Case>{
           {3, 3, {}},
           {3, 1, {.create = 2}},
           {0, 2, {.remove = 2}},
           {500, 0, {.create = 500}},
           {INT32_MAX, 0, {.create = 500, .more = true}},
           {1, 502, {.remove = 500, .more = true}},
           {3, 1, {}, true},
           {0, 1, {}, true},
       }) {
    api::Replicated owner;
    owner.replicas = one.replicas;
    if (one.terminating) owner.meta.deletion_time = kNow;
    EXPECT_EQ(PlanScaling(owner, one.pods), one.scaling) << one.replicas << " of " << one.pods;
  }
}

TEST(PlanStatus, CountsThePods) {
  api::Replicated owner;
  owner.generation = 4;
  owner.min_ready_seconds = 60;
  owner.template_labels = {{"tier", "front"}};
  const workloads::Pods pods{PodOf(1h, true), PodOf(1s, true), PodOf(1h, false, {{"tier", "back"}}),
                             PodOf(1s, true, owner.template_labels)};
  EXPECT_EQ(PlanStatus(owner, pods, {}, kNow), (api::ReplicaStatus{.replicas = 4,
                                                                   .fully_labeled = 1,
                                                                   .ready = 3,
                                                                   .available = 1,
                                                                   .observed_generation = 4}));
}

TEST(PlanStatus, FailureKeepsItsFirstWordsAndLeavesOtherConditionsAlone) {
  using Conditions = std::vector<api::ReplicaCondition>;
  const api::ReplicaCondition foreign{.type = "Fine"};
  const api::ReplicaCondition first{"ReplicaFailure", "True", "FailedCreate", "quota", kNow};
  api::Replicated owner;
  owner.status.conditions = {foreign};
  owner.status = PlanStatus(owner, {}, Failure{"FailedCreate", "quota"}, kNow);
  EXPECT_EQ(owner.status.conditions, (Conditions{foreign, first}));
  EXPECT_EQ(PlanStatus(owner, {}, Failure{"FailedDelete", "other"}, kNow + 1h), owner.status);
  EXPECT_EQ(PlanStatus(owner, {}, {}, kNow).conditions, Conditions{foreign});
}

TEST(DeletionAgeRatios, ComparesReadyPodsWithTheYoungestReadyOne) {
  const workloads::Pods pods{PodOf(10s, true), PodOf(39s, true), PodOf(1s, false)};
  EXPECT_EQ(DeletionAgeRatios(pods, {pods[1], pods[2]}, kNow), std::vector<double>{3});
  EXPECT_TRUE(DeletionAgeRatios(pods, pods, kNow).empty());
  EXPECT_TRUE(DeletionAgeRatios(pods, {pods[1]}, kNow - 10s).empty());
}

}  // namespace
}  // namespace skiff::controller::replicaset
