// What a real cluster cannot be brought to quickly: long waits, and reads that fail.

#include "pkg/explain/judge.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/explain/source_test.h"

namespace skiff::explain {
namespace {

constexpr Time kCreated = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

// Every object is named "a".
Stored Make(const api::Resource& resource, std::string_view members) {
  return {.resource = &resource,
          .json = StrCat(
              R"({"metadata":{"name":"a","creationTimestamp":"2030-01-01T00:00:00Z","uid":")",
              resource.kind, resource.namespaced ? R"(","namespace":"shop"},)" : R"("},)", members,
              '}')};
}

Stored Forbidden(const api::Resource& resource) { return {.resource = &resource}; }

TEST(Judge, TellsAWaitFromAFaultAndFromWhatItCannotSee) {
  struct Case {
    std::vector<Stored> objects;  // The first is asked about.
    Time::duration age;
    Health health;
    std::string_view verdict;
  };
  const Stored pod = Make(kinds::kPods, R"("spec":{"schedulerName":"mine"})");
  const Stored set = Make(kinds::kReplicaSets, R"("spec":{"replicas":1})");
  const Stored claim = Make(kinds::kClaims, R"("spec":{"storageClassName":"a"})");
  const Stored node =
      Make(kinds::kNodes, R"("status":{"conditions":[{"type":"Ready","status":"True"}]})");
  for (const Case& one : std::vector<Case>{
           {{pod}, 10s, Health::kPassing, "the scheduler mine has not looked at it in 10s"},
           {{pod}, 10min, Health::kStuck, "the scheduler mine has not looked at it in 10m"},
           {{set}, 10s, Health::kPassing, "has yet to create its pods"},
           {{set}, 10min, Health::kStuck, "has yet to create its pods"},
           {{set, Forbidden(kinds::kPods)}, 10min, Health::kUnknown, "pods could not be listed"},
           {{claim}, 10s, Health::kStuck, "StorageClass a does not exist"},
           {{claim, Forbidden(kinds::kClasses)},
            10s,
            Health::kUnknown,
            "StorageClass a could not be read"},
           {{node}, 10s, Health::kFine, "No budget blocks a drain"},
           {{node, Forbidden(kinds::kPods)}, 10s, Health::kFine, "Its drain was not judged"},
           {{Make(kinds::kCronJobs, R"("spec":{"schedule":"0 0 30 2 *"})")},
            10s,
            Health::kStuck,
            "names no date that ever comes"},
           {{Make(kinds::kCronJobs, R"("spec":{"schedule":"0 3 * * *"})")},
            1h,
            Health::kFine,
            "2030-01-01T03:00:00Z, in 2h"},
           {{Make(kinds::kCronJobs, R"("spec":{"schedule":"0 3 * * *"})")},
            4h,
            Health::kStuck,
            "has yet to create the Job"},
       }) {
    Cluster cluster(SourceOf(one.objects));
    const api::Resource& resource = *one.objects[0].resource;
    const Finding finding =
        Judge(cluster, kCreated + one.age)
            .Of(resource, {.ns = resource.namespaced ? "shop" : "", .name = "a"});
    EXPECT_EQ(finding.health, one.health) << finding.Verdict();
    EXPECT_TRUE(finding.Verdict().contains(one.verdict)) << finding.Verdict();
  }
}

TEST(Judge, CallsAWebhookDownOnlyOnEvidence) {
  const auto health = [](std::string_view more, int unanswered) {
    const Stored webhooks = Make(
        kinds::kValidators,
        StrCat(
            R"("webhooks":[{"name":"w","rules":[{"operations":["UPDATE"],"apiGroups":[""],"resources":["pods"]}],)",
            more, "}]"));
    Cluster cluster(SourceOf(
        {webhooks},
        StrCat(
            "apiserver_admission_webhook_request_total{name=\"w\"} 4\n",
            R"(apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error",name="w"} )",
            unanswered, '\n')));
    const std::optional<Finding> found =
        Judge(cluster, kCreated)
            .WebhookBefore("UPDATE", kinds::kPods, {.ns = "shop", .name = "a"}, "");
    return found ? found->health : Health::kFine;
  };
  const std::string url = R"("clientConfig":{"url":"https://w.test"})";
  const std::string gone = R"("clientConfig":{"service":{"namespace":"shop","name":"gone"}})";
  EXPECT_EQ(health(url, 0), Health::kUnknown);
  EXPECT_EQ(health(url, 3), Health::kUnknown);
  EXPECT_EQ(health(url, 4), Health::kStuck);
  EXPECT_EQ(health(gone, 0), Health::kStuck);
  EXPECT_EQ(health(gone + R"(,"failurePolicy":"Ignore")", 4), Health::kFine);
  EXPECT_EQ(health(gone + R"(,"matchConditions":[{}])", 0), Health::kUnknown);
}

}  // namespace
}  // namespace skiff::explain
