#include "pkg/controller/workloads/deployment/plan.h"

#include <gtest/gtest.h>

#include "pkg/controller/workloads/deployment/sets_test.h"

namespace skiff::controller::deployment {
namespace {

// "ask +3 a=8 -b": asks for old pods, creates with 3, resizes a, deletes b.
std::string Describe(const Step& step) {
  std::vector<std::string> words;
  if (step.needs_old_pods_gone) words.emplace_back("ask");
  if (step.create) words.push_back(StrCat('+', *step.create));
  for (const Resize& each : step.resizes)
    words.push_back(StrCat(each.set->meta.name, '=', each.size));
  for (const SetPtr& set : step.deletions) words.push_back(StrCat('-', set->meta.name));
  if (step.rolls_back) words.emplace_back("back");
  return Join(words, " ");
}

struct Case {
  api::Deployment deployment;
  Sets sets;
  std::string_view step;
  bool old_pods_remain = false;
};

void Check(const std::vector<Case>& cases) {
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case& one = cases[i];
    EXPECT_EQ(Describe(PlanStep(one.deployment, one.sets, one.old_pods_remain)), one.step) << i;
  }
}

api::Deployment With(api::Deployment deployment,
                     const std::function<void(api::Deployment&)>& edit) {
  edit(deployment);
  return deployment;
}

api::Deployment Recreating(std::int32_t replicas) {
  return With(Rolling(replicas), [](auto& d) { d.strategy = "Recreate"; });
}

api::Deployment Paused(api::Deployment deployment) {
  return With(std::move(deployment), [](auto& d) { d.paused = true; });
}

api::StringMap SizedFor(int desired, int most) {
  return {{kDesiredReplicas, StrCat(desired)}, {kMaxReplicas, StrCat(most)}};
}

TEST(LimitsOf, RoundsSurgeUpAndUnavailabilityDown) {
  const auto limits = [](const api::Deployment& deployment) {
    return StrCat(LimitsOf(deployment).surge, ' ', LimitsOf(deployment).unavailable);
  };
  EXPECT_EQ(limits(Rolling(10)), "3 2");
  EXPECT_EQ(limits(Rolling(3, {0}, {.name = "10%"})), "0 1");
  EXPECT_EQ(limits(Rolling(2, {1}, {5})), "1 2");
  EXPECT_EQ(limits(Rolling(0)), "0 0");
  EXPECT_EQ(limits(Rolling(INT32_MAX, {.name = "99999999999%"}, {0})), "2147483647 0");
  EXPECT_EQ(limits(Recreating(10)), "0 0");
}

TEST(PlanStep, RollsWithinItsLimits) {
  Check({
      {Rolling(10), {}, "+10"},
      {Rolling(10), SetsOf({{10, 10}}, false), "+3"},
      {Rolling(10), SetsOf({{20, 20}}, false), "+0"},
      {Rolling(10), SetsOf({{10, 10}, {3, 0}}), "a=8"},
      {Rolling(10), SetsOf({{8, 10}, {3, 0}}), "b=5"},
      // The old set's status is behind, and must not pay for a second step.
      {Rolling(10), SetsOf({{8, 10}, {5, 0}}), ""},
      {Rolling(10), SetsOf({{8, 8}, {5, 1}}), "a=7"},
      {Rolling(10), SetsOf({{0, 0}, {12, 12}}), "b=10"},
      {Rolling(10), SetsOf({{1, 1}, {4, 4}, {8, 8}}), "a=0 b=0"},
      {Rolling(10), SetsOf({{2, 2}, {6, 6}, {5, 3}}), "a=0 b=5"},
      // Unavailable pods go first, and only as far as the budget reaches.
      {Rolling(4, {2}, {0}), SetsOf({{4, 4}, {2, 0}, {0, 0}}), "b=0"},
      {Rolling(10), SetsOf({{10, 0}, {3, 0}}), "a=8"},
      {Rolling(10), SetsOf({{10, 9}, {3, 0}}), "a=9 a=8"},
      {With(Rolling(10), [](auto& d) { d.meta.deletion_time = kNow; }), {}, ""},
  });
}

TEST(PlanStep, RecreatesOnlyWhenNothingOldCanRun) {
  Check({
      {Recreating(2), {}, "+2"},
      {Recreating(2), SetsOf({{1, 1}, {0, 0}, {1, 0}}, false), "a=0 c=0"},
      {Recreating(2), SetsOf({{.pods = 1}}, false), ""},
      {Recreating(2), SetsOf({{}}, false), "", true},
      {Recreating(2), SetsOf({{.observed = false}}, false), ""},
      {Recreating(2), SetsOf({{}}, false), "ask +2"},
      {Recreating(2), SetsOf({{}, {}}), "ask b=2"},
      {Recreating(2), SetsOf({{}, {2, 0}}), ""},
  });
}

TEST(PlanStep, ScalesBeforeItRolls) {
  const api::StringMap ten = SizedFor(10, 13);
  const auto to = [](std::int32_t replicas) { return Rolling(replicas, {3}, {2}); };
  Check({
      {to(4), SetsOf({{10, 10, ten}}, false), "a=4"},
      {to(15), SetsOf({{8, 8, ten}, {5, 0, ten}}), "a=11 b=7"},
      {to(6), SetsOf({{11, 8, SizedFor(15, 18)}, {7, 0, SizedFor(15, 18)}}), "a=5 b=4"},
      {to(0), SetsOf({{8, 8, ten}, {5, 0, ten}}), "a=0 b=0"},
      // Among equals the younger gains first, and the older loses first.
      {to(10), SetsOf({{6, 6, SizedFor(9, 12)}, {6, 0, SizedFor(9, 12)}}), "b=7 a=6"},
      {to(8), SetsOf({{6, 6, SizedFor(9, 12)}, {6, 0, SizedFor(9, 12)}}), "a=5 b=6"},
      {to(5), SetsOf({{3, 3, ten}, {5, 5, SizedFor(5, 8)}}), "a=0"},
      // Without a whole to be a part of, the largest takes all.
      {to(15), SetsOf({{8, 8, {{kDesiredReplicas, "10"}}}, {5, 0}}), "a=13 b=5"},
      // Only the annotations are behind.
      {to(4), SetsOf({{4, 4, ten}}, false), "a=4"},
      {Recreating(4), SetsOf({{1, 1, ten}, {2, 0, ten}}), "a=1 b=2"},
      {to(4), SetsOf({{4, 4, {{kDesiredReplicas, "x"}}}}, false), "+3"},
      {Paused(to(4)), {}, ""},
      {Paused(to(4)), SetsOf({{}, {}}, false), "b=4"},
      {Paused(to(4)), SetsOf({{4, 4}}, false), ""},
  });
}

TEST(PlanStep, PrunesOnlyEmptySetsAndOnlyAtRest) {
  const auto keeping = [](std::int32_t limit, std::int32_t available = 1) {
    return With(Rolling(1), [&](auto& d) {
      d.history_limit = limit;
      d.status = {.replicas = 1, .updated = 1, .available = available};
    });
  };
  const auto at = [](int revision) {
    return Shape{.annotations = {{kRevision, StrCat(revision)}}};
  };
  Check({
      {keeping(1), SetsOf({at(10), at(2), at(9), {1, 1}}), "-b -c"},
      {keeping(0), SetsOf({{}, {1, 1}}), "-a"},
      {keeping(api::Deployment::kNone), SetsOf({{}, {1, 1}}), ""},
      {keeping(0, 0), SetsOf({{}, {1, 0}}), ""},
      {keeping(1), SetsOf({{.pods = 1}, {.observed = false}, {}, {}, {1, 1}}), "-c"},
      {Paused(keeping(0, 0)), SetsOf({{}, {1, 0}}), "-a"},
      // The set that is about to get the pods stays.
      {Paused(keeping(0)), SetsOf({{}, {}}, false), "b=1 -a"},
  });
}

TEST(PlanStep, RollsBackOnlyForAnInteger) {
  const auto asking = [](api::Deployment deployment, const char* text) {
    deployment.annotations = {{kRollbackTo, text}};
    return deployment;
  };
  Check({
      {asking(Rolling(4), "0"), SetsOf({{4, 4}}), "back"},
      {asking(Rolling(4), "one"), SetsOf({{4, 4}}), ""},
      {asking(Rolling(4), "1"), SetsOf({{4, 4}}, false), "+1"},
      {asking(Recreating(4), "1"), SetsOf({{4, 4}}, false), "+0"},
      {asking(Paused(Rolling(4)), "1"), SetsOf({{4, 4}}), ""},
  });
}

TEST(PlanRefresh, HandsOnAnnotationsAndMovesToTheNextRevision) {
  api::Deployment deployment = Rolling(1);
  deployment.annotations = {{"note", "new"}, {kRevision, "9"}, {kRollbackTo, "x"}, {"same", ""}};
  const auto changes = [&](const api::StringMap& own) {
    return PlanRefresh(deployment, SetsOf({{.annotations = {{kRevision, "4"}}},
                                           {.annotations = {{kRevision, "broken"}}},
                                           {.annotations = own.With("same", "")}}));
  };
  EXPECT_EQ(changes({{"note", "new"}, {"own", "kept"}, {kRevision, "5"}}), api::StringMap());
  EXPECT_EQ(changes({{"note", "old"}}), (api::StringMap{{"note", "new"}, {kRevision, "5"}}));
  EXPECT_EQ(changes({{"note", "new"}, {kRevision, "3"}, {kRevisionHistory, "1"}}),
            (api::StringMap{{kRevision, "5"}, {kRevisionHistory, "1,3"}}));
  EXPECT_EQ(changes({{kRevision, "broken"}}), api::StringMap());
  const std::string filler(1998, '7');
  EXPECT_EQ(changes({{kRevision, "3"}, {kRevisionHistory, "1,2," + filler}}).Get(kRevisionHistory),
            filler + ",3");
}

TEST(FindNewByFingerprint, ProvesOnlyTheOldestEqualSetWithTheHighestRevision) {
  api::Deployment deployment;
  deployment.fingerprint = {7};
  const auto find = [&](const std::vector<std::pair<std::uint64_t, int>>& shapes) {
    std::vector<SetPtr> sets;
    for (const auto& [fingerprint, revision] : shapes) {
      auto set = std::make_shared<api::ReplicaSet>();
      set->fingerprint = {fingerprint};
      set->annotations = {{kRevision, StrCat(revision)}};
      sets.push_back(set);
    }
    return std::ranges::find(sets, FindNewByFingerprint(deployment, sets)) - sets.begin();
  };
  EXPECT_EQ(find({{1, 1}, {7, 2}, {7, 2}}), 1);
  EXPECT_EQ(find({{7, 1}, {7, 2}}), 2);
  EXPECT_EQ(find({{7, 1}, {1, 2}}), 2);
  EXPECT_EQ(find({{1, 1}}), 1);
}

}  // namespace
}  // namespace skiff::controller::deployment
