#include "pkg/controller/cleanup/garbagecollector/graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/garbagecollector/dot.h"
#include "pkg/controller/cleanup/garbagecollector/scale_test.h"
#include "test/fakes/fake_clock.h"

namespace skiff::controller::garbagecollector {
namespace {

using Names = std::set<std::string>;

// Objects are ConfigMaps whose UID is their name.
api::OwnerReference Ref(const Symbol& name, bool blocking = true) {
  return {.api_version = "v1",
          .kind = "ConfigMap",
          .name = name,
          .uid = name,
          .block_owner_deletion = blocking};
}

api::ObjectMeta Meta(const Symbol& name, const std::vector<api::OwnerReference>& owners = {}) {
  return {.ns = "shop", .name = name, .uid = name, .owners = owners};
}

api::ObjectMeta Deleted(api::ObjectMeta object, std::string_view finalizer) {
  object.deletion_time = Time();
  object.finalizers = {finalizer};
  return object;
}

api::ObjectMeta Waiting(const Symbol& name, const std::vector<api::OwnerReference>& owners = {}) {
  return Deleted(Meta(name, owners), kForegroundFinalizer);
}

ObjectIdentity IdentityOf(const api::ObjectMeta& object) {
  return garbagecollector::IdentityOf("v1", "ConfigMap", object);
}

const fakes::FakeClock kStandingClock;

struct TestGraph : Graph {
  explicit TestGraph(bool active = true)
      : Graph({.examine = [this](const Symbol& uid) { work.insert(StrCat("examine ", uid)); },
               .look_up = [this](const Symbol& uid) { work.insert(StrCat("look up ", uid)); },
               .orphan = [this](const Symbol& uid) { work.insert(StrCat("orphan ", uid)); },
               .wrong_namespace =
                   [this](const ObjectIdentity& dependent, const api::OwnerReference&) {
                     work.insert(StrCat("event ", dependent.uid));
                   }},
              kStandingClock) {
    if (active) Activate();
  }

  void See(const api::ObjectMeta& object, WatchId watch = 1) {
    Observe(IdentityOf(object), object, watch);
  }
  void Delete(const Symbol& name) { NoteAbsent(IdentityOf(Meta(name))); }
  Names TakeWork() { return std::exchange(work, {}); }

  Names work;
};

TEST(Graph, HealthyObjectsCauseNoWork) {
  TestGraph graph;
  graph.See(Meta("owner"));
  graph.See(Meta("dependent", {Ref("owner")}));
  graph.Reconsider();
  graph.Delete("dependent");
  EXPECT_EQ(graph.TakeWork(), Names{});
}

TEST(Graph, UnseenOwnerIsLookedUpOnceForAllDependents) {
  TestGraph graph;
  graph.See(Meta("first", {Ref("owner")}));
  EXPECT_EQ(graph.TakeWork(), Names{"look up owner"});
  graph.See(Meta("second", {Ref("owner")}));
  EXPECT_EQ(graph.TakeWork(), Names{});
  graph.Delete("owner");
  EXPECT_EQ(graph.TakeWork(), (Names{"examine first", "examine second"}));
  graph.See(Meta("third", {Ref("owner")}));
  EXPECT_EQ(graph.TakeWork(), Names{"examine third"});
}

TEST(Graph, WrongNameCondemnsOnlyItsOwnDependent) {
  api::OwnerReference misnamed = Ref("owner");
  misnamed.name = "typo";
  TestGraph graph;
  graph.See(Meta("wrong", {misnamed}));
  graph.See(Meta("right", {Ref("owner")}));
  EXPECT_EQ(graph.OpenClaims("owner").size(), 2U);
  graph.TakeWork();
  graph.NoteAbsent(garbagecollector::IdentityOf(misnamed, "shop"));
  EXPECT_EQ(graph.TakeWork(), Names{"examine wrong"});
  EXPECT_EQ(graph.OpenClaims("owner"), std::vector{IdentityOf(Meta("owner"))});
}

TEST(Graph, WaitingOwnerQueuesLateDependentsAndHearsOfUnblocking) {
  TestGraph graph;
  graph.See(Waiting("owner"));
  EXPECT_EQ(graph.TakeWork(), Names{"examine owner"});
  graph.See(Meta("late", {Ref("owner")}));
  EXPECT_EQ(graph.TakeWork(), Names{"examine late"});
  EXPECT_TRUE(graph.CheckBlocked("owner"));
  EXPECT_EQ(graph.TakeWork(), Names{"examine late"});
  graph.See(Meta("late", {Ref("owner", false)}));
  EXPECT_TRUE(graph.TakeWork().contains("examine owner"));
  EXPECT_FALSE(graph.CheckBlocked("owner"));
}

TEST(Graph, FinalizerThatIsSetAgainCountsAgain) {
  for (const auto& [finalizer, work] : {std::pair(kForegroundFinalizer, "examine owner"),
                                        std::pair(kOrphanFinalizer, "orphan owner")}) {
    TestGraph graph;
    graph.See(Deleted(Meta("owner"), finalizer));
    graph.See(Deleted(Meta("owner"), "hold"));
    graph.TakeWork();
    graph.See(Deleted(Meta("owner"), finalizer));
    EXPECT_EQ(graph.TakeWork(), Names{work});
  }
}

TEST(Graph, DeletionStaysProvedWhileADependentNamesIt) {
  TestGraph graph;
  graph.See(Meta("owner"));
  graph.See(Meta("dependent", {Ref("owner")}));
  const auto delete_many = [&] {
    for (int i = 0; i < 1000; ++i) graph.Delete(StrCat("other-", i));
  };
  graph.Delete("owner");
  delete_many();
  graph.See(Meta("dependent", {Ref("owner", false)}));
  EXPECT_EQ(graph.AbsenceOf(IdentityOf(Meta("owner"))), Absence::kProved);
  graph.Delete("dependent");
  EXPECT_EQ(graph.AbsenceOf(IdentityOf(Meta("owner"))), Absence::kUnproved);
}

TEST(Graph, EndedWatchProvesNothingAndSparesWhatItsSuccessorReported) {
  TestGraph graph;
  graph.See(Meta("lost"), 1);
  graph.See(Meta("kept"), 2);
  graph.See(Waiting("kept"), 1);
  graph.See(Meta("dependent", {Ref("lost"), Ref("kept")}), 2);
  graph.Forget("lost", 1);
  graph.Forget("kept", 1);
  EXPECT_EQ(graph.TakeWork(), Names{"look up lost"});
  EXPECT_EQ(graph.AbsenceOf(IdentityOf(Meta("lost"))), Absence::kUnproved);
}

TEST(Graph, ViewWithTheSameUidHidesNeitherAnOwnerNorADependent) {
  TestGraph graph;
  const auto view_of = [](const Symbol& name) {
    return garbagecollector::IdentityOf("x.test/v1", "View", Meta(name));
  };
  graph.Observe(view_of("owner"), Meta("owner"), 2);
  graph.See(Meta("owner"));
  graph.See(Meta("dependent", {Ref("owner")}));
  graph.Observe(view_of("dependent"), Meta("dependent"), 2);
  EXPECT_EQ(graph.TakeWork(), Names{});

  graph.See(Deleted(Meta("owner"), kOrphanFinalizer));
  graph.Observe(view_of("owner"), Meta("owner"), 2);
  EXPECT_EQ(graph.FindOrphaning("owner").value().identity.kind, "ConfigMap");
  graph.See(Waiting("owner"));
  graph.NoteAbsent(view_of("dependent"));
  EXPECT_TRUE(graph.CheckBlocked("owner"));
  graph.TakeWork();
  graph.Delete("owner");
  EXPECT_EQ(graph.TakeWork(), Names{"examine dependent"});
}

// Each object has a few versions, and some end deleted.
struct History {
  std::vector<api::ObjectMeta> versions;
  bool deleted = false;
};

std::vector<History> RandomHistories(std::mt19937& random) {
  constexpr size_t kObjects = 10;
  std::vector<History> histories(kObjects);
  for (size_t i = 0; i < kObjects; ++i) {
    api::ObjectMeta object = Meta(StrCat(i));
    if (random() % 6 == 0) object.ns = random() % 2 == 0 ? "bank" : "";
    for (size_t versions = 1 + (random() % 3); versions > 0; --versions) {
      std::vector<api::OwnerReference> owners(random() % 3);
      for (api::OwnerReference& owner : owners) {
        owner = Ref(StrCat(random() % (kObjects + 2)), random() % 4 != 0);
        if (random() % 8 == 0) owner.name = "typo";
      }
      object.owners = owners;
      if (random() % 2 == 0) object = Deleted(object, kForegroundFinalizer);
      if (random() % 8 == 0) object = Deleted(object, random() % 2 == 0 ? "hold" : "orphan");
      histories[i].versions.push_back(object);
    }
    histories[i].deleted = random() % 5 == 0;
  }
  return histories;
}

// Keeps only each object's own changes in order. A leader checks its waiting objects on the way.
void Replay(const std::vector<History>& histories, std::mt19937& random, TestGraph& graph) {
  std::vector<size_t> turns;
  for (size_t i = 0; i < histories.size(); ++i) {
    turns.insert(turns.end(), histories[i].versions.size() + (histories[i].deleted ? 1 : 0), i);
  }
  std::ranges::shuffle(turns, random);
  std::vector<size_t> next(histories.size());
  for (const size_t i : turns) {
    const std::vector<api::ObjectMeta>& versions = histories[i].versions;
    if (next[i] < versions.size()) {
      graph.See(versions[next[i]++]);
    } else {
      graph.NoteAbsent(IdentityOf(versions.back()));
    }
    graph.CheckBlocked(StrCat(random() % histories.size()));
  }
}

// The rule for cycles, worked out slowly from the final state.
bool IsHeld(const std::vector<History>& histories, size_t owner) {
  const auto blocks = [&](size_t dependent, size_t other) {
    return !histories[dependent].deleted &&
           std::ranges::any_of(histories[dependent].versions.back().owners, [&](const auto& ref) {
             return ref.uid == StrCat(other) && IsBlocking(ref);
           });
  };
  std::vector<size_t> above = {owner};
  for (size_t done = 0; done < above.size(); ++done) {
    for (size_t i = 0; i < histories.size(); ++i) {
      if (!histories[i].deleted && IsWaiting(histories[i].versions.back()) &&
          blocks(above[done], i) && !std::ranges::contains(above, i)) {
        above.push_back(i);
      }
    }
  }
  for (size_t i = 0; i < histories.size(); ++i) {
    if (blocks(i, owner) && !std::ranges::contains(above, i)) return true;
  }
  return false;
}

TEST(Graph, OutcomeDoesNotDependOnTheOrderOfEvents) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<History> histories = RandomHistories(random);
    TestGraph standby(false);
    Replay(histories, random, standby);
    ASSERT_EQ(standby.TakeWork(), Names{});
    standby.Activate();
    const Names due = standby.TakeWork();

    for (int order = 0; order < 3; ++order) {
      TestGraph leader;
      Replay(histories, random, leader);
      for (const std::string& work : due) ASSERT_TRUE(leader.work.contains(work)) << work;
      leader.TakeWork();
      leader.Activate();
      ASSERT_EQ(leader.TakeWork(), due);
      ASSERT_EQ(ToDot(leader.Draw({})), ToDot(standby.Draw({})));
      for (size_t i = 0; i < histories.size(); ++i) {
        if (histories[i].deleted || !IsWaiting(histories[i].versions.back())) continue;
        ASSERT_EQ(leader.CheckBlocked(StrCat(i)), IsHeld(histories, i)) << i;
      }
    }
  }
}

const int kMany = Many();

TEST(Graph, UnwindsAVeryLongCycleAndTheChainThatItBecomes) {
  TestGraph graph(false);
  for (int i = 0; i < kMany; ++i) graph.See(Waiting(StrCat(i), {Ref(StrCat((i + 1) % kMany))}));
  EXPECT_FALSE(graph.CheckBlocked("0"));
  graph.Delete("0");
  for (int i = kMany - 1; i > 1; --i) ASSERT_TRUE(graph.CheckBlocked(StrCat(i)));
  for (int i = 1; i < kMany; ++i) {
    ASSERT_FALSE(graph.CheckBlocked(StrCat(i)));
    graph.Delete(StrCat(i));
  }
}

TEST(Graph, ChecksAnOwnerAsEachOfVeryManyDependentsGoes) {
  TestGraph graph(false);
  graph.See(Waiting("owner"));
  const std::vector<api::OwnerReference> owners = {Ref("unseen"), Ref("owner")};
  for (int i = 0; i < kMany; ++i) graph.See(Meta(StrCat(i), owners));
  for (int i = 0; i < kMany; ++i) {
    ASSERT_TRUE(graph.CheckBlocked("owner"));
    graph.Delete(StrCat(i));
  }
  EXPECT_FALSE(graph.CheckBlocked("owner"));
  EXPECT_TRUE(graph.Draw({}).empty());
}

TEST(Dot, DrawsWhatIsConnectedAndKeepsNamesText) {
  TestGraph graph;
  api::OwnerReference owner = Ref("b");
  owner.api_version = "x.test/v1";
  owner.name = "q\"\\\n";
  graph.See(Waiting("a", {owner, owner}));
  graph.See(Meta("loner"));
  graph.See(Meta("unrelated", {Ref("gone")}));
  graph.Delete("gone");
  EXPECT_EQ(ToDot(graph.Draw({"b", "loner", "unknown"})), R"(strict digraph full {
  // Node definitions.
  "a" [
    label="uid=a\nnamespace=shop\nConfigMap.v1/a\nbeingDeleted,deletingDependents\n"
    group=""
    version="v1"
    kind="ConfigMap"
    namespace="shop"
    name="a"
    uid="a"
    missing="false"
    beingDeleted="true"
    deletingDependents="true"
    virtual="false"
  ];
  "b" [
    label="uid=b\nnamespace=shop\nConfigMap.v1.x.test/q\"\\\\x0A\nvirtual\n"
    group="x.test"
    version="v1"
    kind="ConfigMap"
    namespace="shop"
    name="q\"\\\\x0A"
    uid="b"
    missing="false"
    beingDeleted="false"
    deletingDependents="false"
    virtual="true"
  ];
  // Edge definitions.
  "a" -> "b";
}
)");
  const std::string whole = ToDot(graph.Draw({}));
  EXPECT_TRUE(whole.contains("missing=\"true\""));
  EXPECT_FALSE(whole.contains("loner"));
}

}  // namespace
}  // namespace skiff::controller::garbagecollector
