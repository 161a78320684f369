// What a real cluster cannot be brought to quickly: long waits, and reads that fail.

#include "pkg/explain/judge.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/explain/listing.h"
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
  const auto webhook_at = [](int port) {
    return Make(kinds::kValidators,
                StrCat(R"("webhooks":[{"name":"w","clientConfig":{"service":)",
                       R"({"namespace":"shop","name":"a","port":)", port, "}}}]"));
  };
  const Stored service =
      Make(kinds::kServices, R"("spec":{"selector":{"app":"a"},"ports":[)"
                             R"({"port":80,"targetPort":"metrics"},{"port":443,"targetPort":1}]})");
  const Stored backend{
      .resource = &kinds::kPods,
      .json = R"({"metadata":{"name":"a","namespace":"shop","uid":"Pod","labels":{"app":"a"}},)"
              R"("spec":{"nodeName":"a"},)"
              R"("status":{"conditions":[{"type":"Ready","status":"True"}]}})"};
  for (const Case& one : std::vector<Case>{
           {{webhook_at(443), service, backend}, 1h, Health::kFine, "no webhook that is known"},
           {{webhook_at(80), service, backend}, 1h, Health::kStuck, "a port named metrics"},
           {{webhook_at(443), Forbidden(kinds::kServices)},
            1h,
            Health::kUnknown,
            "could not be read"},
           {{webhook_at(443), service, Forbidden(kinds::kPods)},
            1h,
            Health::kUnknown,
            "pods could not be listed"},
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

TEST(Judge, DoesNotClaimToHaveCheckedANodeThatItCannotRead) {
  Cluster cluster(
      SourceOf({Make(kinds::kPods, R"("spec":{"nodeName":"a"},)"
                                   R"("status":{"conditions":[{"type":"Ready","status":"True"}]})"),
                Forbidden(kinds::kNodes)}));
  const Finding finding = Judge(cluster, kCreated).Of(kinds::kPods, {.ns = "shop", .name = "a"});
  EXPECT_TRUE(finding.next_step.contains("neither its node")) << finding.next_step;
}

TEST(Judge, LooksAtNoDrainForAListingUnlessTheNodeIsCordoned) {
  for (const std::string_view cordoned : {"false", "true"}) {
    Cluster cluster(
        SourceOf({Make(kinds::kNodes,
                       StrCat(R"("spec":{"unschedulable":)", cordoned,
                              R"(},"status":{"conditions":[{"type":"Ready","status":"True"}]})")),
                  Forbidden(kinds::kPods)}));
    Judge judge(cluster, kCreated);
    judge.SkipCostlyRemarks();
    EXPECT_EQ(judge.Of(kinds::kNodes, {.name = "a"}).health, Health::kFine);
    EXPECT_EQ(cluster.gaps().empty(), cordoned == "false");
  }
}

TEST(Listing, DoesNotCountAsCheckedWhatItCouldNotJudge) {
  Snapshot snapshot{.now = kCreated};
  snapshot.discovery.served.push_back({kinds::kReplicaSets, {"list"}});
  Cluster cluster(SourceOf({Make(kinds::kReplicaSets, R"("spec":{})"), Forbidden(kinds::kPods)}));
  Judge judge(cluster, kCreated);
  const Listing listing = ListStuck(snapshot, judge, std::nullopt, {});
  EXPECT_EQ(listing.causes.size(), 1);
  EXPECT_FALSE(listing.checked.contains("ReplicaSet")) << listing.checked;
}

TEST(Cluster, KeepsTheWarningsOfNamespacesApart) {
  Cluster cluster(SourceOf({Make(kinds::kEvents, R"("message":"exceeded quota: a")")}),
                  /*wide=*/true);
  EXPECT_NE(cluster.WarningThatSays("shop", "quota: a"), nullptr);
  EXPECT_EQ(cluster.WarningThatSays("other", "quota: a"), nullptr);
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
