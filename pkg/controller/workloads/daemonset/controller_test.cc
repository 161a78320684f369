#include "pkg/controller/workloads/daemonset/controller.h"

#include <gtest/gtest.h>

#include "pkg/api/apps/revision_data.h"
#include "pkg/base/strings.h"
#include "test/fakes/passes.h"

namespace skiff::controller::daemonset {
namespace {

using fakes::Lines;

constexpr const char* kSet = "/apis/apps/v1/namespaces/shop/daemonsets/agent";
constexpr const char* kPods = "/api/v1/namespaces/shop/pods";
constexpr const char* kTemplate = R"({"metadata":{"labels":{"app":"agent"}},"spec":{}})";

// Its status is that of one node with an available pod of the present template.
std::string SetJson() {
  return StrCat(
      R"({"metadata":{"namespace":"shop","name":"agent","uid":"agent","resourceVersion":"1"},)",
      R"("spec":{"selector":{"matchLabels":{"app":"agent"}},"minReadySeconds":10,"template":)",
      kTemplate, R"(,"updateStrategy":{"type":"RollingUpdate","rollingUpdate":{"maxSurge":1}}},)",
      R"("status":{"desiredNumberScheduled":1,"currentNumberScheduled":1,"numberReady":1,)",
      R"("numberAvailable":1,"updatedNumberScheduled":1}})");
}

std::string Metadata(std::string_view name, std::string_view hash, int version) {
  return StrCat(
      R"("metadata":{"namespace":"shop","name":")", name, R"(","uid":")", name,
      R"(","resourceVersion":")", version,
      R"(","labels":{"app":"agent","controller-revision-hash":")", hash,
      R"("},"ownerReferences":[{"kind":"DaemonSet","name":"agent","uid":"agent","controller":true}]})");
}

// Ready since that year began. The clock starts with 2030.
std::string PodJson(std::string_view name, std::string_view node, std::string_view hash, int year,
                    int version = 1) {
  return StrCat('{', Metadata(name, hash, version), R"(,"spec":{"nodeName":")", node,
                R"("},"status":{"conditions":[{"type":"Ready","status":"True",)",
                R"("lastTransitionTime":")", year, R"(-01-01T00:00:00Z"}]}})");
}

class DaemonSetTest : public fakes::PassesTest {
 protected:
  DaemonSetTest() : PassesTest(Define()) {}

  void Cluster(Lines nodes, const Lines& pods) {
    for (std::string& node : nodes) {
      node = StrCat(R"({"metadata":{"name":")", node, R"(","uid":"u","resourceVersion":"1"}})");
    }
    const std::string revision =
        StrCat('{', Metadata("agent-x", "new", 1), R"(,"revision":1,"data":)",
               api::RevisionData(*JsonValue::Parse(kTemplate), api::Numbers::kExact), '}');
    Answer("GET", "/apis/apps/v1/daemonsets", fakes::ListReply({SetJson()}));
    Answer("GET", "/apis/apps/v1/controllerrevisions", fakes::ListReply({revision}));
    Answer("GET", "/api/v1/nodes", fakes::ListReply(nodes));
    for (const char* path : {"/api/v1/pods", kPods}) Answer("GET", path, fakes::ListReply(pods));
    for (const char* verb : {"GET", "PUT"}) Answer(verb, kSet, {.body = SetJson()});
  }
};

TEST_F(DaemonSetTest, PassAtRestSendsNothing) {
  Cluster({"a"}, {PodJson("pod", "a", "new", 2029)});
  EXPECT_EQ(Lead(), Lines());
}

TEST_F(DaemonSetTest, PodThatTurnsAvailableDuringAPassLetsTheOldOneGo) {
  Cluster({"a", "b"}, {PodJson("first", "a", "old", 2029), PodJson("second", "a", "new", 2030)});
  server_.On(StrCat("POST ", kPods), [&](const fakes::SeenRequest&) {
    world_.clock.Step(10s);
    return fakes::FakeReply{.code = 201, .body = PodJson("third", "b", "new", 2029, 2)};
  });
  Lead();
  EXPECT_TRUE(
      fakes::Eventually([&] { return !server_.Seen(StrCat("DELETE ", kPods, "/first")).empty(); }));
}

}  // namespace
}  // namespace skiff::controller::daemonset
