#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/workloads/statefulset/plan.h"

namespace skiff::controller::statefulset {
namespace {

api::StatefulSet Set(std::int32_t replicas) {
  api::StatefulSet set;
  set.meta = {.ns = "shop", .name = "web", .uid = "set"};
  set.replicas = replicas;
  set.strategy = "RollingUpdate";
  return set;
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
