#include "pkg/controller/cleanup/garbagecollector/rules.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/garbagecollector/ignored_resources.h"
#include "pkg/controller/cleanup/garbagecollector/kinds.h"

namespace skiff::controller::garbagecollector {
namespace {

using enum OwnerClass;

TEST(Rules, ReferenceMatchesAtAnyVersionOfTheOwnersGroup) {
  const api::OwnerReference reference{
      .api_version = "apps/v1", .kind = "Deployment", .name = "web", .uid = "u"};
  const std::vector<std::pair<ObjectIdentity, bool>> cases = {
      {{"apps/v1", "Deployment", "shop", "web", "u"}, true},
      {{"apps/v2", "Deployment", "shop", "web", "u"}, true},
      {{"apps/v1", "Deployment", "", "web", "u"}, true},
      {{"other/v1", "Deployment", "shop", "web", "u"}, false},
      {{"v1", "Deployment", "shop", "web", "u"}, false},
      {{"apps/v1", "DaemonSet", "shop", "web", "u"}, false},
      {{"apps/v1", "Deployment", "bank", "web", "u"}, false},
      {{"apps/v1", "Deployment", "shop", "db", "u"}, false},
      {{"apps/v1", "Deployment", "shop", "web", "v"}, false},
  };
  for (const auto& [owner, matches] : cases) {
    EXPECT_EQ(Matches(reference, "shop", owner), matches) << owner.ToString();
  }
}

TEST(Rules, ClassifiesByKind) {
  const api::Resource namespaced;
  const api::Resource cluster_scoped{.namespaced = false};
  EXPECT_EQ(ClassifyByKind(nullptr, "shop"), kUnknownKind);
  EXPECT_EQ(ClassifyByKind(&namespaced, ""), kInvalid);
  EXPECT_EQ(ClassifyByKind(&namespaced, "shop"), std::nullopt);
  EXPECT_EQ(ClassifyByKind(&cluster_scoped, ""), std::nullopt);
  EXPECT_EQ(ClassifyByKind(&cluster_scoped, "shop"), std::nullopt);
}

TEST(Rules, ClassifiesWhatALookUpFound) {
  const api::OwnerReference reference{.uid = "u"};
  const std::vector<std::pair<api::ObjectMeta, OwnerClass>> cases = {
      {{.uid = "u"}, kSolid},
      {{.uid = "namesake"}, kDangling},
      {{.uid = "u", .finalizers = {"foregroundDeletion"}}, kSolid},
      {{.uid = "u", .finalizers = {"hold"}, .deletion_time = Time()}, kSolid},
      {{.uid = "u", .finalizers = {"orphan"}, .deletion_time = Time()}, kSolid},
      {{.uid = "u", .finalizers = {"foregroundDeletion"}, .deletion_time = Time()}, kWaiting},
      {{.uid = "u", .finalizers = {"foregroundDeletion", "orphan"}, .deletion_time = Time()},
       kSolid},
  };
  for (const auto& [found, expected] : cases) {
    EXPECT_EQ(ClassifyFound(reference, &found), expected) << Join(found.finalizers, ",");
  }
  EXPECT_EQ(ClassifyFound(reference, nullptr), kDangling);
}

// "keep 0! 2" for a patch that leaves the references 0, which blocks, and 2.
std::string Describe(const Action& action) {
  std::vector<std::string> words;
  if (action.new_owners) {
    words.emplace_back("keep");
    for (const auto& owner : *action.new_owners) {
      words.push_back(StrCat(owner.name, IsBlocking(owner) ? "!" : ""));
    }
  }
  if (!action.propagation.empty()) words.emplace_back(action.propagation);
  return Join(words, " ");
}

TEST(Rules, ChoosesTheAction) {
  struct Case {
    std::vector<OwnerClass> owners;
    std::string expected;
    Dependents dependents = Dependents::kNone;
    SharedList<Symbol> finalizers;
    bool terminating = false;
  };
  const std::vector<Case> cases = {
      {{}, ""},
      {{kSolid, kSolid}, ""},
      {{kDangling, kUnknownKind}, ""},
      {{kSolid, kDangling, kInvalid}, ""},
      {{kDangling}, "", Dependents::kNone, {}, true},
      {{kSolid, kDangling, kSolid, kWaiting}, "keep 0! 2!"},
      {{kDangling, kDangling}, "Background"},
      {{kDangling}, "Background", Dependents::kSomeWaiting},
      {{kWaiting}, "Background"},
      {{kWaiting, kDangling}, "Foreground", Dependents::kSome},
      {{kWaiting}, "Foreground", Dependents::kSome, {"orphan"}},
      {{kWaiting, kDangling}, "keep 0 1 Foreground", Dependents::kSomeWaiting},
      {{kDangling}, "Orphan", Dependents::kSome, {"hold", "orphan"}},
      {{kWaiting}, "Orphan", Dependents::kNone, {"orphan"}},
      {{kDangling}, "Foreground", Dependents::kNone, {"foregroundDeletion"}},
  };
  for (const Case& test : cases) {
    std::vector<api::OwnerReference> references;
    references.reserve(test.owners.size());
    for (size_t i = 0; i < test.owners.size(); ++i) {
      references.push_back({.name = StrCat(i), .uid = StrCat(i), .block_owner_deletion = true});
    }
    api::ObjectMeta object{.owners = references, .finalizers = test.finalizers};
    if (test.terminating) object.deletion_time = Time();
    EXPECT_EQ(Describe(ChooseAction(object, test.owners, test.dependents)), test.expected)
        << "case " << &test - cases.data();
  }
}

TEST(WaitCycles, CountsOnlyBlockersOnACycle) {
  const std::map<Symbol, std::vector<Symbol>> blockers = {
      {"top", {"a"}}, {"a", {"b", "b"}}, {"b", {"a", "self"}}, {"self", {"self"}}};
  const auto blockers_of = [&](const Symbol& uid) { return blockers.at(uid); };
  WaitCycles cycles;
  std::vector<Symbol> members = cycles.Explore("top", blockers_of);
  std::ranges::sort(members);
  EXPECT_EQ(Join(members, " "), "a b self");
  EXPECT_EQ(cycles.BlockersOnCycle("top"), 0U);
  EXPECT_EQ(cycles.BlockersOnCycle("a"), 2U);
  EXPECT_EQ(cycles.BlockersOnCycle("b"), 1U);
  EXPECT_EQ(cycles.BlockersOnCycle("self"), 1U);
  EXPECT_TRUE(cycles.OnSameCycle("a", "b"));
  EXPECT_FALSE(cycles.OnSameCycle("b", "self"));
  EXPECT_FALSE(cycles.OnSameCycle("top", "top"));
  EXPECT_TRUE(cycles.Explore("a", blockers_of).empty());

  cycles.NoteChange("b", false);
  EXPECT_EQ(cycles.BlockersOnCycle("a"), 0U);
}

client::ServedResource Widgets(const std::string& version, const std::string& plural = "widgets") {
  return {.resource = {.group = "x.test", .version = version, .plural = plural, .kind = "Widget"},
          .verbs = {"get"}};
}

TEST(Kinds, PrefersTheNamedVersionAndFallsBackOnAnother) {
  const Kinds kinds({.served = {Widgets("v2"), Widgets("v1")}});
  EXPECT_EQ(kinds.Find("x.test/v1", "Widget")->version, "v1");
  EXPECT_EQ(kinds.Find("x.test/v1beta1", "Widget")->version, "v2");
  EXPECT_EQ(kinds.Find("v1", "Widget"), nullptr);
  EXPECT_EQ(kinds.Find("x.test/v1", "Gadget"), nullptr);
}

TEST(Kinds, NeverGuessesBetweenTwoPlurals) {
  const Kinds kinds({.served = {Widgets("v1"), Widgets("v1", "aliases")}});
  EXPECT_EQ(kinds.Find("x.test/v1", "Widget"), nullptr);
}

TEST(Kinds, KnowsAKindInLowerCaseButInNoOtherSpelling) {
  const Kinds kinds({.served = {Widgets("v1")}});
  EXPECT_EQ(kinds.Find("x.test/v1", "widget")->kind, "Widget");
  EXPECT_EQ(kinds.Find("x.test/v1", "WIDGET"), nullptr);
}

TEST(IgnoredResources, MatchesEveryNameAndReportsAStrayEntryOnce) {
  client::ServedResource widgets = Widgets("v1");
  widgets.singular = "thing";
  for (const char* name : {"widgets", "thing", "widget", "Widget"}) {
    IgnoredResources ignored({{.group = "x.test", .resource = name}});
    EXPECT_TRUE(ignored.Contains(widgets.resource, widgets.singular)) << name;
    EXPECT_TRUE(ignored.TakeUnmatched({.served = {widgets}}).empty()) << name;
  }
  IgnoredResources ignored({{.resource = "widgets"}, {.group = "down.test", .resource = "as"}});
  EXPECT_FALSE(ignored.Contains(widgets.resource, widgets.singular));
  EXPECT_EQ(ignored.TakeUnmatched({.served = {widgets}, .failed = {{"down.test/v1", "stale"}}}),
            std::vector<std::string>{"widgets"});
  EXPECT_EQ(ignored.TakeUnmatched({.served = {widgets}}), std::vector<std::string>{"as.down.test"});
}

TEST(Kinds, KeepsAFailedVersionWhereNoOtherIsServed) {
  const client::Discovery healthy{.served = {Widgets("v1")}};
  const Kinds first(healthy);
  EXPECT_TRUE(Kinds(healthy, first) == first);

  const Kinds failed({.failed = {{"x.test/v1", "stale"}}}, first);
  EXPECT_EQ(failed.Find("x.test/v1", "Widget")->version, "v1");
  const Kinds moved({.served = {Widgets("v2")}, .failed = {{"x.test/v1", "stale"}}}, failed);
  EXPECT_EQ(moved.Find("x.test/v1", "Widget")->version, "v2");
  EXPECT_EQ(Kinds({}, failed).Find("x.test/v1", "Widget"), nullptr);
}

}  // namespace
}  // namespace skiff::controller::garbagecollector
