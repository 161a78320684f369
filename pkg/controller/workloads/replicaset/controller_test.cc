#include "pkg/controller/workloads/replicaset/controller.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "test/fakes/passes.h"

namespace skiff::controller::replicaset {
namespace {

using fakes::Lines;

constexpr const char* kSet = "/apis/apps/v1/namespaces/shop/replicasets/web";
constexpr const char* kPods = "/api/v1/namespaces/shop/pods";

// Its generation is its version, and its status is up to date with `observed` pods.
std::string SetJson(int replicas, int observed, int version = 1, std::string_view uid = "web") {
  return StrCat(
      R"({"metadata":{"namespace":"shop","name":"web","uid":")", uid, R"(","resourceVersion":")",
      version, R"(","generation":)", version, R"(},"spec":{"replicas":)", replicas,
      R"(,"selector":{"matchLabels":{"app":"web"}},)",
      R"("template":{"metadata":{"labels":{"app":"web"}},"spec":{}}},"status":{"replicas":)",
      observed, R"(,"fullyLabeledReplicas":)", observed, R"(,"observedGeneration":)", version,
      "}}");
}

std::string PodJson(std::string_view name, int version, bool owned = true) {
  return StrCat(
      R"({"metadata":{"namespace":"shop","labels":{"app":"web"},"name":")", name, R"(","uid":")",
      name, R"(","resourceVersion":")", version, R"(","ownerReferences":[)",
      owned ? R"({"kind":"ReplicaSet","name":"web","uid":"web","controller":true})" : "", "]}}");
}

class ReplicaSetTest : public fakes::PassesTest {
 protected:
  ReplicaSetTest() : PassesTest(Define()) {}

  void Cache(const std::string& set, const Lines& pods) {
    Answer("GET", "/apis/apps/v1/replicasets", fakes::ListReply({set}));
    Answer("GET", "/api/v1/pods", fakes::ListReply(pods));
  }
};

TEST_F(ReplicaSetTest, PassAtRestSendsNothing) {
  Cache(SetJson(1, 1), {PodJson("a", 1)});
  EXPECT_EQ(Lead(), Lines());
}

TEST_F(ReplicaSetTest, FirstActionRestsOnALiveListAndNotOnTheCache) {
  Answer("GET", kPods, fakes::ListReply({PodJson("unseen", 5)}, "5"));
  Answer("GET", kSet, {.body = SetJson(1, 1)});
  Cache(SetJson(1, 1), {});
  EXPECT_EQ(Lead(), (Lines{"GET pods", "GET web"}));
}

TEST_F(ReplicaSetTest, SizeThatWasRaisedMeanwhileDeletesNothing) {
  Answer("GET", kPods, fakes::ListReply({PodJson("a", 1)}));
  Answer("GET", kSet, {.body = SetJson(1, 1, 2)});
  Cache(SetJson(0, 1), {PodJson("a", 1)});
  EXPECT_EQ(Lead(), (Lines{"GET pods", "GET web"}));
}

TEST_F(ReplicaSetTest, NamesakeOfTheOwnerAdoptsNothing) {
  Answer("GET", kSet, {.body = SetJson(1, 0, 2, "reborn")});
  Cache(SetJson(1, 0), {PodJson("orphan", 1, false)});
  EXPECT_EQ(Lead(), Lines{"GET web"});
}

TEST_F(ReplicaSetTest, FailedAdoptionEndsThePassBeforeAnyCreation) {
  Answer("GET", kSet, {.body = SetJson(2, 0)});
  Answer("PATCH", kPods, fakes::ErrorReply(422));
  Cache(SetJson(2, 0), {PodJson("orphan", 1, false)});
  EXPECT_EQ(Lead(), (Lines{"GET web", "PATCH orphan"}));
}

TEST_F(ReplicaSetTest, NotFoundThatNamesNoPodIsRetriedWithoutAComplaint) {
  Answer("GET", kPods, fakes::ListReply({PodJson("a", 1)}));
  Answer("GET", kSet, {.body = SetJson(0, 1)});
  Answer("DELETE", kPods, fakes::ErrorReply(404));
  Cache(SetJson(0, 1), {PodJson("a", 1)});
  EXPECT_EQ(Lead(), (Lines{"GET pods", "GET web", "DELETE a"}));
  EXPECT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(1ms);
    return server_.Writes().size() > 1;
  }));
  EXPECT_TRUE(world_.events.All().empty());
}

TEST_F(ReplicaSetTest, PodThatCameAndWentUnseenIsMadeAgain) {
  Answer("GET", kPods, fakes::ListReply({}, "9"));
  Answer("GET", kSet, {.body = SetJson(1, 1)});
  Answer("POST", kPods, {.code = 201, .body = PodJson("lost", 5)});
  Cache(SetJson(1, 1), {});
  EXPECT_EQ(Lead(), (Lines{"GET pods", "GET web", "POST pods"}));
  Answer("POST", kPods, {.code = 201, .body = PodJson("second", 10)});
  ASSERT_TRUE(fakes::Eventually([&] {
    if (server_.Seen(StrCat("GET ", kPods)).size() == 1) world_.clock.Step(1s);
    return server_.Writes().size() == 2;
  }));
  EXPECT_GE(world_.clock.elapsed(), 30s);
}

}  // namespace
}  // namespace skiff::controller::replicaset
