#include <gtest/gtest.h>

#include <random>

#include "pkg/base/strings.h"
#include "pkg/controller/nodes/ipam/allocator.h"

namespace skiff::controller::ipam {
namespace {

api::Cidr Range(std::string_view text) { return api::Cidr::Parse(text).value(); }

TEST(Cidr, IsReadLenientlyAndWrittenCanonically) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"10.8.0.9/16", "10.8.0.0/16"},
      {"010.008.0.9/32", "10.8.0.9/32"},
      {"1.2.3.4/0", "0.0.0.0/0"},
      {"FD00:0008::1/64", "fd00:8::/64"},
      {"fd00::1/0", "::/0"},
      {"::ffff:10.8.0.9/112", "10.8.0.0/16"},
      {"::ffff:10.8.0.9/95", ""},
      {"10.8.0.0/33", ""},
      {"10.8.0.0/-1", ""},
      {"10.8.0.0", ""},
      {"10.8.0.0/8/8", ""},
      {"fd00::/129", ""},
  };
  for (const auto& [text, canonical] : cases) {
    const std::optional<api::Cidr> cidr = api::Cidr::Parse(text);
    EXPECT_EQ(cidr ? cidr->ToString() : "", canonical) << text;
  }
}

TEST(Layout, FollowsTheFlagsOrNamesTheOneAtFault) {
  struct Case {
    std::string cluster;
    int mask = 0;
    int mask4 = 0;
    int mask6 = 0;
    std::string services;
    std::string
        outcome;  // The nodes' prefixes and the number of warnings, or how the error starts.
  };
  const std::string dual = "fd00::/56, 10.8.0.0/16 ";
  for (const Case& one : std::vector<Case>{
           {.cluster = dual, .outcome = "64 24 0"},
           {.cluster = dual, .mask4 = 32, .mask6 = 72, .outcome = "72 32 0"},
           {.cluster = "10.0.0.0/8", .mask = 28, .services = "x,fd00::/108", .outcome = "28 1"},
           {.cluster = "", .outcome = "--cluster-cidr: is needed"},
           {.cluster = "10.8.0.0/16,", .outcome = "--cluster-cidr: \"\" is no range"},
           {.cluster = dual + ",fd01::/56", .outcome = "--cluster-cidr: has more than one IPv6"},
           {.cluster = dual, .services = "1.0.0.0/8,2.0.0.0/8", .outcome = "--service-cluster-ip"},
           {.cluster = dual, .mask4 = 33, .outcome = "--node-cidr-mask-size-ipv4: is 33"},
           {.cluster = dual, .mask6 = 73, .outcome = "--node-cidr-mask-size-ipv6: is 73"},
           {.cluster = "fd00::/120", .mask = 129, .outcome = "--node-cidr-mask-size: is 129"},
           {.cluster = "fd00::/56", .mask4 = 24, .outcome = "--node-cidr-mask-size-ipv4: --"},
           {.cluster = "10.8.0.0/16", .mask = 24, .mask4 = 24, .outcome = "--node-cidr-mask-size-"},
       }) {
    settings::Values values;
    values.Set(kClusterCidr, one.cluster);
    values.Set(kMaskSize, one.mask);
    values.Set(kMaskSizeIpv4, one.mask4);
    values.Set(kMaskSizeIpv6, one.mask6);
    values.Set(kServiceRange, one.services);
    const Result<Layout> layout = ReadLayout(values);
    std::string outcome = layout.status().message();
    if (layout) {
      for (const Layout::Pool& pool : layout->pools) outcome += StrCat(pool.node_prefix, ' ');
      outcome += StrCat(layout->warnings.size());
    }
    EXPECT_TRUE(outcome.starts_with(one.outcome)) << outcome << " is not " << one.outcome;
  }
}

TEST(Ledger, NumbersBlocksAcrossTheMiddleOfAnAddressAndByTheBillion) {
  Ledger straddling(Range("fd00:8::/63"), 65);
  straddling.Hold(Range("fd00:8::/65"));
  EXPECT_EQ(straddling.FindFree()->block.ToString(), "fd00:8:0:0:8000::/65");
  EXPECT_EQ(straddling.Hold(Range("fd00:8::/64")), 1U);
  EXPECT_EQ(straddling.FindFree()->block.ToString(), "fd00:8:0:1::/65");
  EXPECT_EQ(straddling.Hold(Range("0.0.0.0/0")), 0U);

  Ledger vast(Range("0.0.0.0/0"), 32);
  EXPECT_EQ(vast.Hold(Range("0.0.0.0/1")), 1U << 31U);
  EXPECT_EQ(vast.FindFree()->block.ToString(), "128.0.0.0/32");
}

TEST(Ledger, AgreesWithACountForEachBlock) {
  constexpr unsigned kBlocks = 16;
  const auto block = [](unsigned number) { return Range(StrCat("10.8.", 16 + number, ".0/24")); };
  Ledger ledger(Range("10.8.16.0/20"), 24);
  std::mt19937 random(1);
  std::vector<api::Cidr> held;
  unsigned cursor = 0;
  for (int step = 0; step < 2000; ++step) {
    const std::uint64_t before = ledger.taken();
    if (held.size() > random() % 16) {
      std::swap(held[random() % held.size()], held.back());
      const std::uint64_t freed = ledger.Release(held.back());
      ASSERT_EQ(ledger.taken(), before - freed);
      held.pop_back();
    } else {
      held.push_back(Range(StrCat("10.8.", 12 + random() % 24, ".200/", 19 + random() % 8)));
      const std::uint64_t taken = ledger.Hold(held.back());
      ASSERT_EQ(ledger.taken(), before + taken);
    }
    std::vector<unsigned> free;
    for (unsigned skipped = 0; skipped < kBlocks; ++skipped) {
      const api::Cidr each = block((cursor + skipped) % kBlocks);
      const auto overlaps = [&](const api::Cidr& a) {
        return a.Contains(each) || each.Contains(a);
      };
      if (std::ranges::none_of(held, overlaps)) free.push_back(skipped);
    }
    ASSERT_EQ(ledger.taken(), kBlocks - free.size());
    const std::optional<Ledger::Offer> offer = ledger.FindFree();
    ASSERT_EQ(offer.has_value(), !free.empty());
    if (!offer) continue;
    ASSERT_EQ(offer->skipped, free.front());
    ASSERT_EQ(offer->block, block((cursor + free.front()) % kBlocks));
    ledger.MoveCursorPast(offer->block);
    cursor = (cursor + free.front() + 1) % kBlocks;
  }
}

api::Node NodeOf(const Symbol& name, SharedList<Symbol> ranges = {}) {
  api::Node node;
  node.meta = {.name = name, .uid = name};
  node.pod_cidrs = std::move(ranges);
  return node;
}

TEST(Allocator, KeepsAReservationUntilTheNodeShowsOtherRangesOrGoes) {
  using Names = Allocator::Names;
  metrics::Registry metrics;
  Allocator allocator(
      {.pools = {{Range("10.8.0.0/23"), 24}}, .service_ranges = {Range("10.8.0.0/28")}}, metrics);
  const Allocator::Ranges only{Range("10.8.1.0/24")};
  const auto reserve = [&](const char* name) { return allocator.Reserve(NodeOf(name).meta); };
  EXPECT_EQ(reserve("a"), Allocator::Ranges()) << "it is not noted yet, or gone";
  for (const char* name : {"a", "b", "c"}) allocator.Note(NodeOf(name));
  EXPECT_EQ(reserve("a"), only);
  EXPECT_EQ(reserve("b"), std::nullopt);
  EXPECT_EQ(reserve("a"), only);

  EXPECT_EQ(allocator.Note(NodeOf("a", {"10.8.0.0/24"})), Names{"b"});
  EXPECT_EQ(reserve("b"), only);
  EXPECT_EQ(reserve("c"), std::nullopt);
  EXPECT_EQ(allocator.Forget(NodeOf("a")), Names()) << "the Services still hold its block";
  EXPECT_EQ(allocator.Forget(NodeOf("b")), Names{"c"});
  EXPECT_EQ(reserve("c"), only);
  allocator.Note(NodeOf("c", {"10.8.1.0/24"}));

  const std::string text = metrics.Render();
  for (const auto& [name, value] : {std::pair{"cidrset_cidrs_allocations_total", 4},
                                    {"cidrset_cidrs_releases_total", 2},
                                    {"cidrset_usage_cidrs", 1},
                                    {"cirdset_max_cidrs", 2},
                                    {"cidrset_allocation_tries_per_request_sum", 3}}) {
    EXPECT_TRUE(text.contains(StrCat(name, "{clusterCIDR=\"10.8.0.0/23\"} ", value, '\n'))) << name;
  }
}

}  // namespace
}  // namespace skiff::controller::ipam
