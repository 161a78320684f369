#include "pkg/controller/cleanup/namespaces/plan.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "test/fakes/fake_clock.h"

namespace skiff::controller::namespaces {
namespace {

constexpr Time kDeleted = fakes::FakeClock::kStart;

api::Namespace Shop() {
  api::Namespace space;
  space.meta = {.name = "shop", .deletion_time = kDeleted};
  return space;
}

client::ServedResource Served(std::string group, std::string plural, std::string version = "v1") {
  return {.resource = {.group = std::move(group),
                       .version = std::move(version),
                       .plural = std::move(plural)},
          .verbs = {"delete", "list"}};
}

Item Terminating(const SharedList<Symbol>& finalizers, std::int64_t grace = 0) {
  return {.meta = {.finalizers = finalizers, .deletion_time = kDeleted},
          .grace_seconds = grace,
          .in_grace_period = grace > 0};
}

TEST(ChooseTargets, TakesEachDeletableNamespacedResourceOnce) {
  client::Discovery discovery{
      .served = {Served("", "nodes"), Served("", "bindings"), Served("", "pods"),
                 Served("", "events"), Served("metrics", "pods", "v2"), Served("metrics", "pods")}};
  discovery.served[0].resource.namespaced = false;
  discovery.served[1].verbs = {"create"};
  const Targets targets = ChooseTargets(discovery);
  EXPECT_TRUE(targets.failure.ok());
  EXPECT_EQ(targets.pods, discovery.served[2]);
  EXPECT_EQ(targets.others, (std::vector{discovery.served[3], discovery.served[4]}));
}

TEST(ChooseTargets, NamesFailedVersionsAndStillPutsPodsFirst) {
  const Targets targets = ChooseTargets(client::Discovery{
      .served = {Served("apps", "deployments")}, .failed = {{"v1", "down"}, {"a/v1", "stale"}}});
  EXPECT_EQ(targets.failure.message(),
            "Discovery failed for some groups, 2 failing: unable to retrieve the complete list of "
            "server APIs: a/v1: stale, v1: down");
  EXPECT_TRUE(targets.pods);
  EXPECT_EQ(targets.others.size(), 1);
}

TEST(ChooseTargets, NoAnswerProvesANamespaceEmpty) {
  EXPECT_EQ(ChooseTargets(Failed("down")).failure.message(), "down");
  EXPECT_EQ(ChooseTargets(client::Discovery()).failure.message(), "discovery lacks the core group");
}

TEST(NeedsDeletion, UnlessADeleteWouldChangeNothing) {
  EXPECT_TRUE(NeedsDeletion({}));
  EXPECT_TRUE(NeedsDeletion({.meta = {.finalizers = {"hold"}}}));
  EXPECT_TRUE(NeedsDeletion(Terminating({})));
  EXPECT_TRUE(NeedsDeletion(Terminating({"hold", "orphan"})));
  EXPECT_TRUE(NeedsDeletion(Terminating({"foregroundDeletion"})));
  EXPECT_FALSE(NeedsDeletion(Terminating({"hold"})));
  EXPECT_FALSE(NeedsDeletion(Terminating({}, 30)));
}

TEST(ItemOf, AFinishedPodNeedsNoGrace) {
  api::Pod pod;
  pod.termination_grace_seconds = 30;
  for (const auto& [phase, grace] : {std::pair("Running", 30), {"Succeeded", 0}, {"Failed", 0}}) {
    pod.phase = phase;
    EXPECT_EQ(ItemOf(pod).grace_seconds, grace) << phase;
  }
}

std::string Next(const Findings& findings) {
  const std::optional<workqueue::Outcome> wait = ReasonToWait(findings);
  if (!wait) return "finalize";
  if (const auto* retry = std::get_if<workqueue::Retry>(&*wait)) return retry->cause.message();
  return FormatDuration(std::get<workqueue::Revisit>(*wait).delay);
}

TEST(ReasonToWait, FollowsWhatRemains) {
  struct Case {
    std::vector<Item> items;
    std::chrono::seconds waited;
    std::string next;
  };
  const std::string unexpected =
      "pods.: unexpected items still remain in namespace: shop for gvr: /v1, Resource=pods";
  for (const auto& [items, waited, next] : std::vector<Case>{
           {{}, 0s, "finalize"},
           {{Terminating({}, 5), Terminating({}, 31)}, 30s, "16s"},
           {{Terminating({"hold"}, 4)}, 0s, "3s"},
           {{Terminating({"hold"}, 30)}, 30s, "8s"},
           {{Terminating({"hold"}), Terminating({})}, 0s, "8s"},
           {{Terminating({"hold"})}, -9s, "8s"},
           {{Terminating({}, 30)}, 30s, unexpected},
           {{Terminating({})}, 0s, unexpected},
           {{Terminating({}, INT64_MAX)}, 0s, FormatDuration(FromSeconds(1e18))},
       }) {
    EXPECT_EQ(Next({.leftovers = {Assess(api::Pod::kResource, items, Shop(), kDeleted + waited)}}),
              next);
  }
  EXPECT_EQ(Next({.discovery = Failed("stale")}), "stale");
  EXPECT_EQ(Next({.leftovers = {{.count = 1, .estimate_seconds = 15},
                                {.resource = "a.b", .failure = Failed("no")}}}),
            "a.b: no");
}

std::vector<std::string> Lines(const api::Namespace& space) {
  std::vector<std::string> lines;
  lines.reserve(space.conditions.size());
  for (const api::NamespaceCondition& condition : space.conditions) {
    lines.push_back(StrCat(condition.status, ' ', condition.reason, ": ", condition.message));
  }
  return lines;
}

TEST(WithConditions, SortsAndSums) {
  const Findings findings{
      .discovery = Failed("down"),
      .leftovers = {{.resource = "widgets.test", .count = 1, .finalizers = {{"b", 1}}},
                    {.resource = "secrets.", .count = 2, .finalizers = {{"a", 1}, {"b", 2}}},
                    {.failure = Failed("z")},
                    {.failure = Failed("y")}}};
  const std::vector<std::string> lines = Lines(WithConditions(Shop(), findings, kDeleted));
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(lines[0], "True DiscoveryFailed: down");
  EXPECT_EQ(lines[1], "False ParsedGroupVersions: All legacy kube types successfully parsed");
  EXPECT_EQ(lines[2],
            "True ContentDeletionFailed: Failed to delete all resource types, 2 remaining: y, z");
  EXPECT_EQ(lines[3],
            "True SomeResourcesRemain: Some resources are remaining: secrets. has 2 resource "
            "instances, widgets.test has 1 resource instances");
  EXPECT_EQ(lines[4],
            "True SomeFinalizersRemain: Some content in the namespace has finalizers remaining: a "
            "in 1 resource instances, b in 3 resource instances");
}

TEST(WithConditions, KeepsOthersAndMovesTheTimeOnlyWithTheStatus) {
  api::Namespace space = Shop();
  space.conditions = {{.type = "Theirs", .status = "True"}};
  const api::Namespace first = WithConditions(space, {.discovery = Failed("a")}, kDeleted);
  EXPECT_EQ(first.conditions[0], space.conditions[0]);
  EXPECT_EQ(WithConditions(first, {.discovery = Failed("a")}, kDeleted + 1s), first);

  const api::Namespace reworded = WithConditions(first, {.discovery = Failed("b")}, kDeleted + 1s);
  EXPECT_EQ(reworded.conditions[1].message, "b");
  EXPECT_EQ(reworded.conditions[1].transition_time, kDeleted);
  EXPECT_EQ(WithConditions(first, {}, kDeleted + 1s).conditions[1].transition_time, kDeleted + 1s);
}

TEST(WithoutOurFinalizer, KeepsTheOthers) {
  api::Namespace space = Shop();
  space.spec_finalizers = {"b", "kubernetes", "a", "b"};
  EXPECT_EQ(Join(WithoutOurFinalizer(space).spec_finalizers, ","), "a,b");
  space.spec_finalizers = {"b", "a"};
  EXPECT_EQ(WithoutOurFinalizer(space), space);
}

TEST(WhatHolds, NamesTheObstacleThatMustGoFirst) {
  api::Namespace space;
  Findings findings;
  const auto hold = [&] {
    const Hold found = WhatHolds(space, findings);
    return std::string(found.cause) + " " + found.holder;
  };
  space.spec_finalizers = std::vector<Symbol>{"kubernetes"};
  EXPECT_EQ(hold(), "unknown kubernetes");
  space.spec_finalizers = std::vector<Symbol>{"kubernetes", "example.test/tenant"};
  EXPECT_EQ(hold(), "finalizer example.test/tenant");
  findings.leftovers.push_back({.resource = "secrets.", .count = 1});
  EXPECT_EQ(hold(), "content secrets");
  findings.leftovers.push_back({.count = 1, .finalizers = {{"example.test/backup", 1}}});
  EXPECT_EQ(hold(), "finalizer example.test/backup");
  findings.leftovers.push_back({.resource = "widgets.example.test", .failure = Failed("no")});
  EXPECT_EQ(hold(), "error widgets.example.test");
  findings.discovery = Failed("no");
  findings.silent_api = "custom.example.test/v1";
  EXPECT_EQ(hold(), "api custom.example.test/v1");
}

}  // namespace
}  // namespace skiff::controller::namespaces
