#include "pkg/controller/workloads/statefulset/controller.h"

#include <gtest/gtest.h>

#include "pkg/api/apps/revision_data.h"
#include "pkg/base/strings.h"
#include "test/fakes/passes.h"

namespace skiff::controller::statefulset {
namespace {

using fakes::Lines;

constexpr const char* kSet = "/apis/apps/v1/namespaces/shop/statefulsets/web";
constexpr const char* kRevisions = "/apis/apps/v1/namespaces/shop/controllerrevisions";
constexpr const char* kAllRevisions = "/apis/apps/v1/controllerrevisions";
constexpr const char* kTemplate = R"({"metadata":{"labels":{"app":"web"}},"spec":{}})";

// It wants no pods and no history, and its status counts `observed` pods.
std::string SetJson(int observed, int version = 1) {
  return StrCat(R"({"metadata":{"namespace":"shop","name":"web","uid":"web","resourceVersion":")",
                version, R"("},"spec":{"replicas":0,"revisionHistoryLimit":0,)",
                R"("selector":{"matchLabels":{"app":"web"}},"template":)", kTemplate,
                R"(},"status":{"currentRevision":"new","updateRevision":"new","collisionCount":0,)",
                R"("replicas":)", observed, "}}");
}

// Only the one named "new" has the set's template.
std::string RevisionJson(std::string_view name, int number, std::string_view owner = "web") {
  const JsonValue source = *JsonValue::Parse(name == "new" ? kTemplate : "{}");
  return StrCat(R"({"metadata":{"namespace":"shop","labels":{"app":"web"},"name":")", name,
                R"(","uid":")", name, R"(","resourceVersion":"1","ownerReferences":[)",
                R"({"kind":"StatefulSet","name":"web","controller":true,"uid":")", owner,
                R"("}]},"revision":)", number, R"(,"data":)",
                api::RevisionData(source, api::Numbers::kRounded), '}');
}

class StatefulSetTest : public fakes::PassesTest {
 protected:
  StatefulSetTest() : PassesTest(Define()) {}

  void Cluster(const std::string& set, const Lines& revisions) {
    Answer("GET", "/apis/apps/v1/statefulsets", fakes::ListReply({set}));
    Answer("GET", kSet, {.body = set});
    Answer("GET", "/api/v1/", fakes::ListReply({}));
    for (const char* path : {kAllRevisions, kRevisions}) {
      Answer("GET", path, fakes::ListReply(revisions));
    }
  }
};

TEST_F(StatefulSetTest, PassAtRestSendsNothing) {
  Cluster(SetJson(0), {RevisionJson("new", 1)});
  EXPECT_EQ(Lead(), Lines());
}

TEST_F(StatefulSetTest, OnePassTrimsTheHistoryAndWritesTheStatus) {
  Cluster(SetJson(1), {RevisionJson("old", 1), RevisionJson("new", 2)});
  Answer("DELETE", kRevisions, {.body = "{}"});
  Answer("PUT", kSet, {.body = SetJson(0, 2)});
  EXPECT_EQ(Lead(), (Lines{"GET controllerrevisions", "GET web", "GET pods", "GET web",
                           "DELETE old", "PUT status"}));
}

TEST_F(StatefulSetTest, SetThatHasChangedLosesNoRevision) {
  Cluster(SetJson(0), {RevisionJson("old", 1), RevisionJson("new", 2)});
  Answer("GET", kSet, {.body = SetJson(0, 2)});
  EXPECT_EQ(Lead(), (Lines{"GET controllerrevisions", "GET web"}));
}

TEST_F(StatefulSetTest, RevisionOfAPredecessorIsMadeAgainOnceItIsCollected) {
  const std::string inherited = RevisionJson("new", 1, "earlier");
  Cluster(SetJson(0), {inherited});
  Answer("POST", kRevisions, fakes::ErrorReply(409));
  Answer("GET", StrCat(kRevisions, "/web-"), {.body = inherited});
  Lead();
  ASSERT_EQ(server_.Writes().size(), 1);
  server_.SendEvent(kAllRevisions, "DELETED", inherited);
  EXPECT_TRUE(fakes::Eventually([&] { return server_.Seen("POST ").size() == 2; }));
}

}  // namespace
}  // namespace skiff::controller::statefulset
