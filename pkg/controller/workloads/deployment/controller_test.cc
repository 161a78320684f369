#include "pkg/controller/workloads/deployment/controller.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "test/fakes/passes.h"

namespace skiff::controller::deployment {
namespace {

using fakes::Lines;

constexpr const char* kDeployment = "/apis/apps/v1/namespaces/shop/deployments/web";
constexpr const char* kSets = "/apis/apps/v1/namespaces/shop/replicasets";
// One template, as two versions of the API server spell it.
constexpr const char* kOldSpelling = R"({"image":"app:1"})";
constexpr const char* kNewSpelling = R"({"image":"app:1","defaulted":true})";

std::string SpecJson(std::string_view pod) {
  return StrCat(R"("replicas":1,"selector":{"matchLabels":{"app":"web"}},)",
                R"("template":{"metadata":{"labels":{"app":"web"}},"spec":)", pod, '}');
}

// At rest, with one pod, and so is its set.
std::string DeploymentJson(std::string_view pod) {
  return StrCat(
      R"({"metadata":{"namespace":"shop","name":"web","uid":"web","resourceVersion":"1",)",
      R"("annotations":{"deployment.kubernetes.io/revision":"1"}},"spec":{)", SpecJson(pod),
      R"(,"strategy":{"type":"Recreate"}},"status":{"replicas":1,"updatedReplicas":1,)",
      R"("availableReplicas":1,"conditions":[{"type":"Available","status":"True",)",
      R"("reason":"MinimumReplicasAvailable"}]}})");
}

std::string SetJson(std::string_view pod) {
  return StrCat(
      R"({"metadata":{"namespace":"shop","name":"set","uid":"set","resourceVersion":"1",)",
      R"("labels":{"app":"web"},"annotations":{"deployment.kubernetes.io/revision":"1"},)",
      R"("ownerReferences":[{"name":"web","uid":"web","controller":true}]},"spec":{)",
      SpecJson(pod), R"(},"status":{"replicas":1,"availableReplicas":1}})");
}

class DeploymentTest : public fakes::PassesTest {
 protected:
  DeploymentTest() : PassesTest(Define()) {
    Answer("GET", "/api/v1/pods", fakes::ListReply({}));
    Answer("GET", "/apis/apps/v1/deployments", fakes::ListReply({DeploymentJson(kNewSpelling)}));
    Answer("GET", "/apis/apps/v1/replicasets", fakes::ListReply({SetJson(kOldSpelling)}));
    Answer("GET", kDeployment, {.body = DeploymentJson(kNewSpelling)});
  }

  static fakes::FakeReply FromAnotherServer() {
    fakes::FakeReply reply = fakes::ListReply({SetJson(kOldSpelling)});
    reply.connection = 1;
    return reply;
  }
};

TEST_F(DeploymentTest, PassAtRestSendsNothing) {
  Answer("GET", "/apis/apps/v1/replicasets", fakes::ListReply({SetJson(kNewSpelling)}));
  EXPECT_EQ(Lead(), Lines());
}

TEST_F(DeploymentTest, DifferenceInTheCacheAloneChangesNothing) {
  Answer("GET", kSets, fakes::ListReply({SetJson(kNewSpelling)}));
  EXPECT_EQ(Lead(), (Lines{"GET replicasets", "GET web"}));
}

TEST_F(DeploymentTest, ComparisonThatFailsChangesNothing) {
  Answer("GET", kSets, fakes::ErrorReply(503));
  EXPECT_EQ(Lead(), Lines{"GET replicasets"});
}

TEST_F(DeploymentTest, DifferenceBetweenTwoServersIsReadAgain) {
  server_.Once(StrCat("GET ", kSets), FromAnotherServer());
  Answer("GET", kSets, fakes::ListReply({SetJson(kNewSpelling)}));
  EXPECT_EQ(Lead(), (Lines{"GET replicasets", "GET web", "GET replicasets", "GET web"}));
}

TEST_F(DeploymentTest, DifferenceOnOneServerStartsTheRollout) {
  Answer("GET", kSets, fakes::ListReply({SetJson(kOldSpelling)}));
  EXPECT_EQ(Lead(), (Lines{"GET replicasets", "GET web", "PATCH set"}));
}

TEST_F(DeploymentTest, ConnectionsThatNeverLastDoNotStopTheRollout) {
  Answer("GET", kSets, FromAnotherServer());
  EXPECT_EQ(Lead().back(), "PATCH set");
}

}  // namespace
}  // namespace skiff::controller::deployment
