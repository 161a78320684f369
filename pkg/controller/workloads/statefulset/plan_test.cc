#include "pkg/controller/workloads/statefulset/plan.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::statefulset {
namespace {

api::StatefulSet Set(std::int32_t replicas) {
  api::StatefulSet set;
  set.meta = {.ns = "shop", .name = "web", .uid = "set"};
  set.replicas = replicas;
  set.strategy = "RollingUpdate";
  return set;
}

// A letter for each ordinal: Old or New, in lower case if it is not ready; Terminating; Failed;
// Pending; a dash for none.
View ViewOf(const api::StatefulSet& set, std::string_view letters) {
  View view{.set = set, .current_revision = "old", .update_revision = "new"};
  for (Ordinal ordinal = 0; ordinal < std::ssize(letters); ++ordinal) {
    const char state = letters[static_cast<size_t>(ordinal)];
    if (state == '-') continue;
    auto pod = std::make_shared<api::Pod>();
    pod->meta.name = PodKey(set, ordinal).name;
    pod->labels = {{api::kRevisionHashLabel, state == 'O' || state == 'o' ? "old" : "new"},
                   {"statefulset.kubernetes.io/pod-name", pod->meta.name}};
    pod->phase = "Running";
    if (state == 'F') pod->phase = "Failed";
    if (state == 'P') pod->phase = "Pending";
    if (state == 'O' || state == 'N' || state == 'T') pod->ready = api::ConditionStatus::kTrue;
    if (state == 'T') pod->meta.deletion_time = Time();
    view.members.emplace(ordinal, pod);
  }
  return view;
}

std::string Decide(const View& view) {
  std::vector<std::string> steps;
  for (const Stage stage : {Stage::kWanted, Stage::kScaleDown, Stage::kUpdate}) {
    const Work work = PlanStage(stage, view);
    for (const std::vector<Task>& batch : work.batches) {
      for (const Task& task : batch) {
        steps.push_back(StrCat("?+-~"[std::to_underlying(task.kind)], task.ordinal));
      }
    }
    if (work.stops) break;
  }
  return Join(steps, " ");
}

TEST(StatefulSetPlan, CreatesDeletesAndUpdates) {
  const struct {
    int start, replicas, partition;
    std::string_view pods, ordered, parallel;
  } cases[] = {
      {0, 2, 0, "NN", "", ""},         {0, 3, 0, "N", "+1", "+1 +2"},
      {0, 2, 0, "n", "", "+1"},        {0, 2, 0, "P", "", "+1"},
      {0, 2, 0, "T", "", "+1"},        {0, 2, 0, "FF", "-0", "-0 -1"},
      {0, 1, 0, "NNN", "-2", "-2 -1"}, {0, 1, 0, "NNT", "", "-1"},
      {0, 1, 0, "NnN", "-2", "-2 -1"}, {0, 1, 0, "NNn", "-2", "-2 -1"},
      {0, 1, 0, "Nnn", "", "-2 -1"},   {0, 1, 0, "nN", "", "-1"},
      {1, 2, 0, "NN", "+2", "+2 -0"},  {0, 1, 0, "OO", "-1", "-1 -0"},
      {0, 3, 0, "OON", "-1", "-1"},    {0, 2, 0, "On", "", ""},
      {0, 2, 0, "OT", "", ""},         {0, 2, 0, "O-", "+1", "+1"},
      {0, 2, 0, "oO", "", "-1"},       {0, 2, 0, "Oo", "", "-1"},
      {0, 2, 1, "ON", "", ""},         {1, 2, 1, "-ON", "", ""},
      {0, 2, 9, "OO", "", ""},
  };
  for (const auto& each : cases) {
    api::StatefulSet set = Set(each.replicas);
    set.first_ordinal = each.start;
    set.partition = each.partition;
    EXPECT_EQ(Decide(ViewOf(set, each.pods)), each.ordered) << each.pods;
    set.pod_management = "Parallel";
    EXPECT_EQ(Decide(ViewOf(set, each.pods)), each.parallel) << each.pods;
  }
}

TEST(StatefulSetPlan, OnlyARollingUpdateReplacesPodsOrIsCompleted) {
  for (const char* strategy : {"OnDelete", "OfALaterRelease"}) {
    api::StatefulSet set = Set(1);
    set.strategy = strategy;
    EXPECT_EQ(Decide(ViewOf(set, "O")), "");
    EXPECT_EQ(PlanStatus(ViewOf(set, "N"), 0).current_revision, "old");
  }
}

TEST(StatefulSetPlan, Status) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"NN", "2 pods, 2 ready, 2 updated, 2 at new"},
      {"ON", "2 pods, 2 ready, 1 updated, 1 at old"},
      {"Nn", "2 pods, 1 ready, 2 updated, 0 at old"},
      {"NT", "2 pods, 2 ready, 1 updated, 0 at old"},
      {"NNF", "3 pods, 2 ready, 3 updated, 0 at old"},
  };
  const api::StatefulSet set = Set(2);
  for (const auto& [pods, expected] : cases) {
    const api::StatefulSetStatus status = PlanStatus(ViewOf(set, pods), 0);
    EXPECT_EQ(StrCat(status.replicas, " pods, ", status.ready, " ready, ", status.updated,
                     " updated, ", status.current, " at ", status.current_revision),
              expected);
  }
}

TEST(StatefulSetPlan, ConflictsOfManyPendingPodsDoNotKeepTheNextFromBeingMade) {
  constexpr int kPending = 600;
  api::StatefulSet set = Set(kPending + 1);
  set.pod_management = "Parallel";
  set.when_deleted = "Delete";
  View view = ViewOf(set, std::string(kPending, 'P'));
  auto claim = std::make_shared<api::Object>();
  claim->meta.owners = {api::OwnerReference{.uid = "operator", .controller = true}};
  for (const auto& [ordinal, pod] : view.members) view.claims[ordinal] = {claim};
  EXPECT_TRUE(Decide(view).ends_with("~599 +600"));
}

TEST(StatefulSetPlan, RevisionsInUseNeitherCountNorGo) {
  revisioned::Revisions revisions;
  for (const char* name : {"a", "old", "b", "current", "c", "new"}) {
    auto revision = std::make_shared<api::ControllerRevision>();
    revision->meta.name = name;
    revisions.push_back(revision);
  }
  const std::array<Symbol, 2> in_use{"current", "new"};
  const std::pair<int, std::string_view> cases[] = {{0, "abc"}, {2, "a"}, {3, ""}, {-1, ""}};
  for (const auto& [limit, expected] : cases) {
    api::StatefulSet set = Set(1);
    set.history_limit = limit;
    std::string names;
    for (const auto& each : PlanTrimming(set, revisions, in_use, {ViewOf(set, "O").members[0]})) {
      names += each->meta.name.view();
    }
    EXPECT_EQ(names, expected);
  }
}

TEST(RevisionData, NumbersAndHash) {
  const JsonValue source = *JsonValue::Parse(
      R"({"n":[9007199254740993,1234567890123456789,-9223372036854775808,1000000000000000,7]})");
  EXPECT_EQ(api::RevisionData(source, api::Numbers::kRounded),
            R"({"spec":{"template":{"$patch":"replace","n":[9007199254740992,1234567890123456800,)"
            R"(-9223372036854776000,1000000000000000,7]}}})");
  EXPECT_EQ(api::RevisionHash("", 0), "d8bfb7bc");
  EXPECT_FALSE(api::RevisionDigests::Of("[]").IsEquivalent(api::RevisionDigests::Of("[]")));
}

TEST(StatefulSetMembers, PodGetsNumbersThatFit) {
  const JsonValue source = *JsonValue::Parse(
      R"({"metadata":{"labels":{"a":"b"}},"spec":{"n":[9223372036854776000,-9223372036854776000]}})");
  EXPECT_EQ((*MakePod(Set(1), 0, source, "r"))["spec"]["n"].ToJson().text(),
            "[9223372036854775807,-9223372036854775808]");
}

TEST(StatefulSetMembers, OnlyNumberedNamesCount) {
  using enum workloads::Claim;
  const api::StatefulSet set = Set(1);
  const std::pair<const char*, workloads::Claim> cases[] = {
      {"web-0", kKeep},     {"web-2147483647", kKeep}, {"web-2147483648", kIgnore},
      {"web-00", kRelease}, {"web-", kRelease},        {"web-x-1", kRelease}};
  for (const auto& [name, claim] : cases) {
    api::Pod pod;
    pod.meta = {.name = name, .owners = {ControllerReference(set.kResource, set.meta)}};
    EXPECT_EQ(PlanMembership(set, pod), claim) << name;
  }
}

TEST(StatefulSetPlan, OwnersOfAClaim) {
  api::Pod pod;
  pod.meta = {.name = "web-1", .uid = "pod"};
  const std::map<char, api::OwnerReference> references = {
      {'S', ControllerReference(api::StatefulSet::kResource, Set(0).meta)},
      {'s', {.uid = "set"}},
      {'P', ControllerReference(api::Pod::kResource, pod.meta)},
      {'E', ControllerReference(api::Pod::kResource, {.name = "web-1", .uid = "earlier"})},
      {'C', {.uid = "other", .controller = true}},
      {'o', {.uid = "other"}}};
  const auto spell = [&](std::string_view letters) {
    std::vector<api::OwnerReference> owners;
    for (const char letter : letters) owners.push_back(references.at(letter));
    return owners;
  };
  const struct {
    const char* when_deleted;
    const char* when_scaled;
    int replicas;
    std::string_view before, freed, aligned;
  } cases[] = {
      {"Retain", "Retain", 1, "soP", "o", "o"}, {"Retain", "Retain", 2, "Es", "E", "E"},
      {"Delete", "Delete", 2, "P", "", "S"},    {"Delete", "Delete", 1, "So", "So", "oP"},
      {"Delete", "Delete", 1, "E", "E", "E"},   {"Delete", "Retain", 2, "s", "s", "S"},
      {"Delete", "Retain", 2, "Cs", "Cs", "C"}, {"Shred", "Shred", 1, "SP", "", ""},
  };
  for (const auto& each : cases) {
    api::StatefulSet set = Set(each.replicas);
    set.when_deleted = each.when_deleted;
    set.when_scaled = each.when_scaled;
    const api::ObjectMeta claim{.owners = spell(each.before)};
    EXPECT_TRUE(PlanOwners(set, 1, &pod, claim, Alignment::kFree).owners == spell(each.freed))
        << each.before;
    EXPECT_TRUE(PlanOwners(set, 1, &pod, claim, Alignment::kFull).owners == spell(each.aligned))
        << each.before;
  }
}

TEST(StatefulSetPlan, HugeParallelSetStartsSlowlyAndTakesManyPasses) {
  api::StatefulSet set = Set(INT32_MAX);
  set.pod_management = "Parallel";
  const Work work = PlanStage(Stage::kWanted, {.set = set});
  std::vector<size_t> sizes;
  sizes.reserve(work.batches.size());
  for (const auto& batch : work.batches) sizes.push_back(batch.size());
  EXPECT_EQ(Join(sizes, " "), "1 2 4 8 16 32 64 128 256");
  EXPECT_TRUE(work.more && work.stops);
}

TEST(StatefulSetPlan, UpdateRevision) {
  const struct {
    std::vector<std::string_view> data;  // Of the revisions r1, r2 and so on.
    std::string_view in_status;
    std::string_view expected;
  } cases[] = {
      {{R"({"a":1})", R"({"a":1,"b":null})"}, "", "r1 as 3"},
      {{R"({"a":2})", R"({"b":null,"a":1})"}, "", "r2 as 2"},
      {{R"({"a":1,"b":null})", R"({"a":2})"}, "", "new as 3"},
      {{R"({"a":1,"default":true})"}, "r1", "r1 as 1"},
      {{R"({"a":3})", R"({"a":2})"}, "r1", "new as 3"},
  };
  for (const auto& each : cases) {
    api::StatefulSet set = Set(1);
    set.digests = api::RevisionDigests::Of(R"({"a":1})");
    set.status.update_revision = each.in_status;
    revisioned::Revisions revisions;
    for (const std::string_view data : each.data) {
      auto revision = std::make_shared<api::ControllerRevision>();
      revision->number = std::ssize(revisions) + 1;
      revision->meta.name = StrCat('r', revision->number);
      revision->digests = api::RevisionDigests::Of(data);
      revisions.push_back(revision);
    }
    const HistoryPlan plan = PlanHistory(set, revisions);
    EXPECT_EQ(StrCat(plan.update ? plan.update->meta.name : "new", " as ", plan.number),
              each.expected);
  }
}

}  // namespace
}  // namespace skiff::controller::statefulset
