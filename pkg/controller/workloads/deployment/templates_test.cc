#include "pkg/controller/workloads/deployment/templates.h"

#include <gtest/gtest.h>

#include "pkg/controller/workloads/deployment/rollback.h"
#include "pkg/controller/workloads/deployment/sets_test.h"

namespace skiff::controller::deployment {
namespace {

JsonValue Parsed(std::string_view text) { return JsonValue::Parse(text).value(); }

TEST(AreEqualTemplates, ForgivesOnlyWhatMeansNothing) {
  struct Case {
    std::string_view a;
    std::string_view b;
    bool equal = false;
  };
  for (const Case& one : std::vector<Case>{
           {R"({"metadata":{"labels":{"pod-template-hash":"x"}}})", "{}", true},
           {R"({"metadata":{"annotations":{"pod-template-hash":"x"}}})", "{}"},
           {R"({"spec":{"v":[{"metadata":{"creationTimestamp":null}}]}})", R"({"spec":{"v":[{}]}})",
            true},
           {R"({"spec":{"a":1,"emptyDir":{}}})", R"({"spec":{"a":1}})"},
           {R"({"spec":{"a":1,"b":0}})", R"({"spec":{"a":1}})"},
           {R"({"spec":{"a":[1,2]}})", R"({"spec":{"a":[2,1]}})"},
           {R"({"spec":{"a":9007199254740993}})", R"({"spec":{"a":9007199254740992}})"},
           {R"({"spec":{"overhead":{"cpu":"1"}}})", R"({"spec":{"overhead":{"cpu":"1000m"}}})",
            true},
           {R"({"spec":{"c":[{"resources":{"requests":{"m":"1Ki"}}}]}})",
            R"({"spec":{"c":[{"resources":{"requests":{"m":"1024"}}}]}})", true},
           {R"({"spec":{"resources":{"limits":{"m":"1Ki"}}}})",
            R"({"spec":{"resources":{"limits":{"m":"1k"}}}})"},
           {R"({"spec":{"resourceFieldRef":{"divisor":"1k"}}})",
            R"({"spec":{"resourceFieldRef":{"divisor":"1e3"}}})", true},
           {R"({"spec":{"nodeSelector":{"divisor":"1k"}}})",
            R"({"spec":{"nodeSelector":{"divisor":"1e3"}}})"},
       }) {
    EXPECT_EQ(AreEqualTemplates(Parsed(one.a), Parsed(one.b)), one.equal) << one.a;
  }
}

TEST(HashTemplate, NeverChanges) {
  const JsonValue source = Parsed(R"({"spec":{"containers":[{"resources":{},"image":"app:1"}]},
      "metadata":{"creationTimestamp":null,"labels":{"app":"wéb","pod-template-hash":"x"}}})");
  EXPECT_EQ(HashTemplate(source, 0), "5f67ff88dd");
  EXPECT_EQ(HashTemplate(source, 1), "5f84cc654c");
}

TEST(NameOfSet, StaysAValidName) {
  EXPECT_EQ(NameOfSet("web", "bcd"), "web-bcd");
  EXPECT_EQ(NameOfSet(std::string(253, 'a'), "bcd"), std::string(249, 'a') + "-bcd");
  EXPECT_EQ(NameOfSet(std::string(248, 'a') + ".more", "bcd"), std::string(248, 'a') + "-bcd");
}

TEST(MakeSet, AddsOnlyTheHashLabel) {
  api::Deployment web = Rolling(4);
  web.annotations = {{"note", "n"}, {"kubectl.kubernetes.io/last-applied-configuration", "{}"}};
  const JsonValue set = MakeSet(web, Parsed(R"({"spec":{"selector":{"matchExpressions":[1]},
      "template":{"metadata":{"labels":{"app":"web"}},"spec":{"novel":{}}}}})"),
                                "h", 1, 7);
  EXPECT_EQ(set["spec"], Parsed(R"({"replicas":1,"minReadySeconds":0,
      "selector":{"matchExpressions":[1],"matchLabels":{"pod-template-hash":"h"}},
      "template":{"metadata":{"labels":{"app":"web","pod-template-hash":"h"}},"spec":{"novel":{}}}})"));
  EXPECT_EQ(set["metadata"]["labels"], TemplateOf(set)["metadata"]["labels"]);
  EXPECT_EQ(set["metadata"]["annotations"], Parsed(R"({"note":"n",
      "deployment.kubernetes.io/revision":"7","deployment.kubernetes.io/desired-replicas":"4",
      "deployment.kubernetes.io/max-replicas":"5"})"));
  EXPECT_TRUE(SelectsItsSet(web, set));
  web.selector.pairs = {{"pod-template-hash", "own"}};
  EXPECT_FALSE(SelectsItsSet(web, set));
}

TEST(PlanRollback, RestoresATemplateOrSaysWhyNot) {
  const Shape first{.annotations = {{kRevision, "1"}, {"note", "first"}}};
  const Shape second{.annotations = {{kRevision, "2"}}};
  const Templates templates{
      {"a", Parsed(R"({"metadata":{"labels":{"app":"web","pod-template-hash":"h"}},"spec":1})")}};
  const auto plan = [&](const char* target, const Sets& sets) {
    api::Deployment web = Rolling(1);
    web.annotations = {{kRollbackTo, target}, {kRevision, "2"}, {"later", "x"}};
    JsonValue json = Parsed(R"({"novel":true,"spec":{"template":{"spec":2}}})");
    for (const auto& [key, value] : web.annotations) {
      json.Edit("metadata").Edit("annotations").Set(key, Json(value));
    }
    Rollback rollback = PlanRollback(web, json, sets, templates);
    EXPECT_TRUE(rollback.deployment["metadata"]["annotations"][kRollbackTo].IsNull());
    return rollback;
  };
  const Sets both = SetsOf({first, second});
  EXPECT_EQ(plan("0", SetsOf({first})).message, "Unable to find last revision.");
  EXPECT_EQ(plan("3", both).message, "Unable to find the revision to rollback to.");
  EXPECT_EQ(plan("2", both).reason, "DeploymentRollbackTemplateUnchanged");
  EXPECT_EQ(plan("0", both).message, R"(Rolled back deployment "web" to revision 1)");
  EXPECT_EQ(plan("1", both).deployment, Parsed(R"({"novel":true,
      "metadata":{"annotations":{"note":"first","deployment.kubernetes.io/revision":"2"}},
      "spec":{"template":{"metadata":{"labels":{"app":"web"}},"spec":1}}})"));
}

}  // namespace
}  // namespace skiff::controller::deployment
