#include "pkg/controller/storage/binder/market.h"

#include <gtest/gtest.h>

#include "pkg/controller/storage/binder/objects_test.h"

namespace skiff::controller::binder {
namespace {

namespace annotation = storage::annotation;

auto Tier(const Symbol& tier) { return With(&Volume::labels, {{"tier", tier}}); }
auto Selecting(const Symbol& op, const SharedList<Symbol>& tiers = {}) {
  return With(&Claim::selector, {.requirements = {{.key = "tier", .op = op, .values = tiers}}});
}

TEST(Market, MatchesAlikeWhicheverCameFirst) {
  struct Case {
    Edits<Volume> volume;
    Edits<Claim> claim;
    bool suits = false;
  };
  const auto gold = With(&Claim::selector, {.pairs = {{"tier", "gold"}}});
  const std::vector<Case> cases{
      {{}, {}, true},
      {{Size("1100M"), Modes({kRwx, kRwo})}, {}, true},
      {{Size("1G")}, {}},
      {{Size("10Pi")}, {Request("20Pi")}},
      {{}, {Modes({kRwo, kRwx})}},
      {{With(&Volume::volume_mode, "Block")}, {}},
      {{With(&Volume::attributes_class, "gold")}, {}},
      {{Annotated(annotation::kClass, "slow")}, {}},
      {{Annotated(annotation::kClass, "slow")}, {With(&Claim::storage_class_name, "slow")}, true},
      {{Phase("Pending")}, {}},
      {{For("")}, {}},
      {{Terminating()}, {}},
      {{Tier("gold")}, {gold}, true},
      {{Tier("tin")}, {gold}},
      {{Tier("gold")}, {Selecting("In", {"tin", "gold", "gold"})}, true},
      {{Tier("gold")}, {Selecting("NotIn", {"gold"})}},
      {{Tier("gold")}, {Selecting("Exists")}, true},
      {{}, {Selecting("DoesNotExist")}, true},
      {{Tier("gold")}, {Selecting("Near", {"gold"})}},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(&one - cases.data());
    Market market;
    const api::Ptr<Claim> claim = AClaim(one.claim);
    market.Park(claim);
    market.SetVolume("disk", AVolume(one.volume));
    EXPECT_EQ(market.BestVolume(*claim) != nullptr, one.suits);
    EXPECT_EQ(market.UnparkFor("disk") != nullptr, one.suits);
  }
}

TEST(Market, OffersFewestModesThenTheSmallestThenByName) {
  const std::vector<api::Ptr<Volume>> in_order{
      AVolume({Called("y"), Size("1100M")}), AVolume({Called("z"), Size("1100M")}),
      AVolume({Called("c"), Size("10Pi")}), AVolume({Called("b"), Size("20Pi")}),
      AVolume({Called("a"), Modes({kRwo, kRwx})})};
  Market market;
  for (const api::Ptr<Volume>& volume : in_order) market.SetVolume(volume->meta.name, volume);
  for (const api::Ptr<Volume>& volume : in_order) {
    EXPECT_EQ(market.BestVolume(*AClaim()), volume);
    market.SetVolume(volume->meta.name, AVolume({Called(volume->meta.name), For("uid")}));
  }
  EXPECT_EQ(market.BestVolume(*AClaim()), nullptr);
}

TEST(Market, WakesEachParkedClaimOnceAndTheLargestFirst) {
  Market market;
  const api::Ptr<Claim> small = AClaim({Called("small"), Request("1Mi")});
  const api::Ptr<Claim> large = AClaim({Called("large")});
  for (const api::Ptr<Claim>& claim : {small, large, large, AClaim()}) market.Park(claim);
  market.Unpark(AClaim()->meta.key());
  market.SetVolume("disk", AVolume());
  EXPECT_EQ(market.UnparkFor("disk"), large);
  EXPECT_EQ(market.UnparkFor("disk"), small);
  EXPECT_EQ(market.UnparkFor("disk"), nullptr);
}

}  // namespace
}  // namespace skiff::controller::binder
