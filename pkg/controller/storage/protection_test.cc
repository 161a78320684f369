// When a terminating claim is let go, with a cache that shows no pod.

#include <gtest/gtest.h>

#include "pkg/controller/storage/protection/controller.h"
#include "test/fakes/passes.h"

namespace skiff::controller::protection {
namespace {

using fakes::Lines;

constexpr std::string_view kClaim = R"({"metadata":{"namespace":"shop","name":"data","uid":"a",
  "resourceVersion":"1","deletionTimestamp":"2030-01-01T00:00:00Z",
  "finalizers":["b","kubernetes.io/pvc-protection","a"]}})";
constexpr std::string_view kPod = R"({"metadata":{"namespace":"shop","name":"web"},"spec":{
  "nodeName":"node","volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"data"}}]}})";

class ClaimProtectionTest : public fakes::PassesTest {
 protected:
  ClaimProtectionTest() : PassesTest(DefineForClaims()) {
    Answer("GET", "/api/v1/pods", fakes::ListReply({}));
    Answer("GET", "/api/v1/persistentvolumeclaims", fakes::ListReply({std::string(kClaim)}));
    for (const char* verb : {"GET", "PUT"})
      Answer(verb, "/api/v1/namespaces/shop/persistentvolumeclaims", {.body = std::string(kClaim)});
  }

  Lines LeadWithPods(fakes::FakeReply reply) {
    Answer("GET", "/api/v1/namespaces/shop/pods", std::move(reply));
    return Lead();
  }
};

TEST_F(ClaimProtectionTest, LetsGoAfterAListAndKeepsOtherFinalizers) {
  ASSERT_EQ(LeadWithPods(fakes::ListReply({})), (Lines{"GET pods", "GET data", "PUT data"}));
  EXPECT_TRUE(server_.Writes().front().body.contains(R"("finalizers":["b","a"])"));
}

TEST_F(ClaimProtectionTest, HoldsOnWhereTheListFails) {
  EXPECT_EQ(LeadWithPods(fakes::ErrorReply(500)), Lines{"GET pods"});
}

TEST_F(ClaimProtectionTest, HoldsOnForAnUncachedPodAndLooksAgainWithoutAnEvent) {
  EXPECT_EQ(LeadWithPods(fakes::ListReply({std::string(kPod)})), Lines{"GET pods"});
  Answer("GET", "/api/v1/namespaces/shop/pods", fakes::ListReply({}));
  EXPECT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(1s);
    return !server_.Writes().empty();
  }));
}

}  // namespace
}  // namespace skiff::controller::protection
