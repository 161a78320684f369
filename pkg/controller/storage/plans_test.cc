// The rules of the controllers that are too small for a test program of their own.

#include <gtest/gtest.h>

#include "pkg/controller/ownership.h"
#include "pkg/controller/storage/ephemeral/controller.h"
#include "pkg/controller/storage/expander/controller.h"
#include "pkg/controller/storage/protection/controller.h"

namespace skiff::controller::storage {
namespace {

using Kind = api::PodVolume::Kind;

TEST(Protection, AddsItsFinalizerToTheLivingAndTakesItFromTheTerminating) {
  using enum protection::Step;
  const auto step = [](const SharedList<Symbol>& finalizers, std::optional<Time> deleted) {
    return protection::PlanStep({.finalizers = finalizers, .deletion_time = deleted}, "ours");
  };
  EXPECT_EQ(step({"other"}, std::nullopt), kProtect);
  EXPECT_EQ(step({"other", "ours"}, std::nullopt), kNone);
  EXPECT_EQ(step({"other", "ours"}, Time()), kLetGoUnlessInUse);
  EXPECT_EQ(step({"other"}, Time()), kNone);
}

TEST(Protection, AVolumeIsLetGoOnlyInAPhaseKnownToBeUnused) {
  const auto in_use = [](const Symbol& phase) {
    Volume volume;
    volume.phase = phase;
    return protection::IsInUse(volume);
  };
  for (const char* phase : {"Bound", "Migrating"}) EXPECT_TRUE(in_use(phase)) << phase;
  for (const char* phase : {"Pending", "Available", "Released", "Failed"})
    EXPECT_FALSE(in_use(phase)) << phase;
}

TEST(Protection, AScheduledPodUsesAClaimThatItNamesOrOwns) {
  struct Case {
    Kind kind = Kind::kClaim;
    Symbol source = "data";
    Symbol node = "node";
    Symbol phase = "Running";
    Symbol uid = "owner";
    std::optional<std::int64_t> grace;
    bool uses = false;
  };
  const std::vector<Case> cases{
      {.uses = true},
      {.phase = "Succeeded", .uid = "other", .grace = 0, .uses = true},
      {.node = ""},
      {.source = "other"},
      {.kind = Kind::kIscsi},
      {.kind = Kind::kEphemeral, .uses = true},
      {.kind = Kind::kEphemeral, .grace = 30, .uses = true},
      {.kind = Kind::kEphemeral, .grace = 0},
      {.kind = Kind::kEphemeral, .uid = "other"},
      {.kind = Kind::kEphemeral, .node = ""},
  };
  Claim claim;
  claim.meta = {.name = "data",
                .owners = {ControllerReference(api::Pod::kResource, {.uid = "owner"})}};
  for (const Case& one : cases) {
    api::Pod pod;
    pod.meta.uid = one.uid;
    pod.node_name = one.node;
    pod.phase = one.phase;
    pod.volumes = {{.kind = one.kind, .source = one.source}};
    pod.deletion_grace_seconds = one.grace;
    if (one.grace) pod.meta.deletion_time = Time();
    EXPECT_EQ(protection::Uses(pod, claim), one.uses) << &one - cases.data();
  }
}

TEST(Ephemeral, AClaimHasItsTemplatesWholeSpecAndThePodAsOwner) {
  const JsonValue pod = JsonValue::Parse(R"({"spec":{"volumes":[
    {"name":"first","ephemeral":{"volumeClaimTemplate":{"spec":{"volumeMode":"Block"}}}},
    {"name":"plain","emptyDir":{}},
    {"name":"tmp","ephemeral":{"volumeClaimTemplate":{"spec":{"future":1},
      "metadata":{"labels":{"a":"1"},"annotations":{"b":"2"},"finalizers":["c"]}}}}]}})")
                            .value();
  const auto plan = [&](const Symbol& volume) {
    return ephemeral::PlanClaim({.ns = "shop", .name = "web", .uid = "uid"}, pod,
                                {.kind = Kind::kEphemeral, .name = volume, .source = "web-tmp"});
  };
  const JsonValue expected = JsonValue::Parse(R"({
    "apiVersion":"v1","kind":"PersistentVolumeClaim","spec":{"future":1},
    "metadata":{"namespace":"shop","name":"web-tmp","labels":{"a":"1"},"annotations":{"b":"2"},
      "ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"web","uid":"uid",
                          "controller":true,"blockOwnerDeletion":true}]}})")
                                 .value();
  EXPECT_EQ(plan("tmp").ToJson().text(), expected.ToJson().text());
  EXPECT_TRUE(plan("plain").IsNull());
  EXPECT_TRUE(plan("missing").IsNull());
}

TEST(Expander, AnnouncesAResizeAndNamesTheDriverOfAMigratedVolume) {
  using expander::Expansion;
  struct Case {
    Symbol request;
    Symbol source;
    api::StringMap annotations;  // Of both.
    std::optional<Expansion> plan;
  };
  const std::string external = "waiting for an external controller to expand this PVC";
  const std::string migrated =
      "CSI migration enabled for kubernetes.io/cinder; waiting for external resizer to expand the "
      "pvc";
  const char* const driver = "cinder.csi.openstack.org";
  const std::vector<Case> cases{
      {"1024Mi", "cinder"},
      {"1G", "csi"},
      {"1100M", "csi", {}, Expansion{external}},
      {"1Gi", "csi", {{annotation::kPreResize, "1G"}}, Expansion{external}},
      {"2Gi", "cinder", {}, Expansion{migrated, driver}},
      {"2Gi", "cinder", {{annotation::kResizer, "other"}}, Expansion{migrated, driver}},
      {"2Gi", "cinder", {{annotation::kResizer, driver}}, Expansion{migrated}},
  };
  for (const Case& one : cases) {
    Claim claim;
    claim.request = {one.request};
    claim.capacity = {"1Gi"};
    Volume volume;
    volume.source = one.source;
    claim.annotations = volume.annotations = one.annotations;
    EXPECT_EQ(expander::PlanExpansion(claim, volume), one.plan) << &one - cases.data();
  }
}

}  // namespace
}  // namespace skiff::controller::storage
