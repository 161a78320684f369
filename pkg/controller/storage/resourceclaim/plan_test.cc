#include "pkg/controller/storage/resourceclaim/plan.h"

#include <gtest/gtest.h>

namespace skiff::controller::resourceclaim {
namespace {

api::Pod MakePod(std::string_view node = "a", std::string_view uid = "web-uid") {
  api::Pod pod;
  pod.meta = {.ns = "shop", .name = "web", .uid = uid};
  pod.node_name = node;
  return pod;
}

// A letter for each trait: Allocated, Protected, Terminating, controlled by Web or by its Namesake.
Claim MakeClaim(std::string_view traits, size_t reservations = 0) {
  Claim claim;
  claim.allocated = traits.contains('A');
  if (traits.contains('P')) claim.meta.finalizers = std::vector<Symbol>{kProtection};
  if (traits.contains('T')) claim.meta.deletion_time = Time();
  if (traits.contains('W') || traits.contains('N')) {
    const api::Pod owner = traits.contains('W') ? MakePod() : MakePod("a", "earlier");
    claim.meta.owners = std::vector{ControllerReference(api::Pod::kResource, owner.meta)};
  }
  std::vector<api::Reservation> all;
  all.reserve(reservations);
  for (size_t i = 0; i < reservations; ++i) all.push_back({.resource = "pods", .uid = StrCat(i)});
  claim.reservations = all;
  return claim;
}

TEST(ResourceClaimPlan, PodIsDoneOnceItCannotRun) {
  const struct {
    std::string_view phase;
    std::string_view node;
    bool terminating;
    bool done;
  } cases[] = {
      {"Pending", "", false, false},    {"Pending", "", true, true},
      {"Pending", "a", true, false},    {"Running", "a", true, false},
      {"Succeeded", "a", false, true},  {"Failed", "a", false, true},
      {"Suspended", "a", false, false},
  };
  for (const auto& one : cases) {
    api::Pod pod = MakePod(one.node);
    pod.phase = one.phase;
    if (one.terminating) pod.meta.deletion_time = Time();
    EXPECT_EQ(IsDone(pod), one.done) << one.phase << " on " << one.node;
  }
}

TEST(ResourceClaimPlan, TemplateEntryNeedsAClaimOfItsOwn) {
  const api::PodResourceClaim recorded{
      .template_name = "gpus", .recorded = true, .recorded_claim_name = "web-gpu"};
  const Claim own = MakeClaim("W");
  const Claim namesakes = MakeClaim("N");
  const Claim shared = MakeClaim("");
  const struct {
    std::string_view what;
    api::PodResourceClaim entry;
    const Claim* claim;
    bool needs;
  } cases[] = {
      {"named", {.claim_name = "shared"}, nullptr, false},
      {"new", {.template_name = "gpus"}, nullptr, true},
      {"none needed", {.template_name = "gpus", .recorded = true}, nullptr, false},
      {"own", recorded, &own, false},
      {"vanished", recorded, nullptr, true},
      {"a namesake's", recorded, &namesakes, true},
      {"nobody's", recorded, &shared, true},
  };
  for (const auto& one : cases)
    EXPECT_EQ(NeedsClaim(MakePod(), one.entry, one.claim), one.needs) << one.what;
}

TEST(ResourceClaimPlan, LongNamesShrinkInProportion) {
  const auto prefix = [](size_t pod, size_t entry) {
    return NamePrefix(std::string(pod, 'p'), std::string(entry, 'e'));
  };
  EXPECT_EQ(NamePrefix("web", "gpu"), "web-gpu-");
  EXPECT_EQ(prefix(52, 3), std::string(52, 'p') + "-eee-");
  EXPECT_EQ(prefix(53, 3), std::string(52, 'p') + "-ee");
  EXPECT_EQ(prefix(100, 50), std::string(37, 'p') + '-' + std::string(18, 'e'));
}

TEST(ResourceClaimPlan, BoundPodIsReservedOnAnAllocatedClaim) {
  const api::PodResourceClaim named{.claim_name = "shared"};
  const api::PodResourceClaim generated{.template_name = "gpus"};
  const struct {
    std::string_view what;
    api::Pod pod;
    const api::PodResourceClaim& entry;
    Claim claim;
    bool needs;
  } cases[] = {
      {"shared", MakePod(), named, MakeClaim("A"), true},
      {"unbound", MakePod(""), named, MakeClaim("A"), false},
      {"not allocated", MakePod(), named, MakeClaim(""), false},
      {"terminating", MakePod(), named, MakeClaim("AT"), false},
      {"reserved", MakePod("a", "0"), named, MakeClaim("A", 1), false},
      {"last place", MakePod(), named, MakeClaim("A", 255), true},
      {"full", MakePod(), named, MakeClaim("A", 256), false},
      {"own", MakePod(), generated, MakeClaim("AW"), true},
      {"a namesake's", MakePod(), generated, MakeClaim("AN"), false},
  };
  for (const auto& one : cases)
    EXPECT_EQ(NeedsReservation(one.pod, one.entry, one.claim), one.needs) << one.what;
}

TEST(ResourceClaimPlan, ClaimIsDeallocatedOnlyAfterItsLastReservation) {
  constexpr Release kAll{.write_status = true, .deallocate = true, .unprotect = true};
  const struct {
    std::string_view traits;
    size_t reservations;
    size_t remaining;
    Release release;
  } cases[] = {
      {"AP", 2, 2, {}},
      {"AP", 2, 1, {.write_status = true}},
      {"AP", 2, 0, kAll},
      {"AP", 0, 0, {}},
      {"P", 0, 0, {}},
      {"A", 1, 0, {.write_status = true}},
      {"APT", 1, 1, {}},
      {"APT", 0, 0, kAll},
      {"PT", 0, 0, {.unprotect = true}},
      {"AT", 0, 0, {}},
  };
  for (const auto& one : cases) {
    EXPECT_EQ(PlanRelease(MakeClaim(one.traits, one.reservations), one.remaining), one.release)
        << one.traits << ' ' << one.remaining << " of " << one.reservations;
  }
}

TEST(ResourceClaimPlan, OnlyAControllingPodOwnsAClaim) {
  const struct {
    api::OwnerReference owner;
    bool owns;
  } cases[] = {
      {{.api_version = "v1", .kind = "Pod", .controller = true}, true},
      {{.api_version = "v1", .kind = "Pod"}, false},
      {{.api_version = "example.com/v1", .kind = "Pod", .controller = true}, false},
      {{.api_version = "v1", .kind = "Service", .controller = true}, false},
  };
  for (const auto& one : cases) {
    Claim claim;
    claim.meta.owners = std::vector{one.owner};
    EXPECT_EQ(PodOf(claim) != nullptr, one.owns) << one.owner.api_version << ' ' << one.owner.kind;
  }
}

}  // namespace
}  // namespace skiff::controller::resourceclaim
