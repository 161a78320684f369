#include "pkg/controller/services/endpointslice/plan.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "test/fakes/service_objects.h"

namespace skiff::controller::endpointslice {
namespace {

using fakes::Shared;
using fakes::WebPod;
using fakes::WebService;

// A Service and all around it. A digit stands for the pod of that number.
struct Cluster {
  void AddPods(std::string_view digits) {
    for (const char digit : digits) pods.push_back(WebPod(digit - '0'));
  }

  // A slice as the planner makes it for those pods, named a, b, c and so on.
  api::EndpointSlice& AddSlice(std::string_view digits) {
    Cluster other;
    other.AddPods(digits == "-" ? "" : digits);
    other.options.max_entries = 100;
    api::EndpointSlice slice = other.Run().families[0].writes.creates.at(0).slice;
    slice.meta.name = StrCat(static_cast<char>('a' + slices.size()));
    return slices.emplace_back(std::move(slice));
  }

  Plan Run() const { return PlanSlices(service, Shared(pods), Shared(slices), topology, options); }

  // "+12" creates a slice of those pods, "a=12" updates one, and "-a" deletes it.
  std::string Writes() const {
    const auto digits = [](const api::EndpointSlice& slice) {
      std::string text;
      for (const api::SliceEntry& entry : slice.entries) text += entry.target.name.view().substr(1);
      return text;
    };
    std::vector<std::string> words;
    const auto add = [&](const services::SliceWrites& writes) {
      for (const auto& put : writes.creates) words.push_back(StrCat('+', digits(put.slice)));
      for (const auto& put : writes.updates) {
        words.push_back(StrCat(put.slice.meta.name, '=', digits(put.slice)));
      }
      for (const auto& gone : writes.deletes) words.push_back(StrCat('-', gone.slice->meta.name));
    };
    const Plan plan = Run();
    for (const FamilyPlan& family : plan.families) add(family.writes);
    add(plan.former_families);
    return Join(words, " ");
  }

  api::Service service = WebService();
  std::vector<api::Pod> pods;
  std::vector<api::EndpointSlice> slices;
  Topology topology{.zones = {{"a", "z1"}, {"b", "z2"}, {"c", "z3"}, {"x", ""}}};
  PlanOptions options{.max_entries = 3};
};

TEST(PlanSlices, TouchesAsFewSlicesAsItCan) {
  struct Case {
    std::string_view slices, pods, writes;
  };
  const std::vector<Case> cases = {
      {"", "", "+"},
      {"-", "", ""},
      {"- -", "", "-b"},
      {"-", "1", "a=1"},
      {"1", "", "a="},
      {"1 -", "", "-a"},
      {"1 -", "1", "-b"},
      {"", "1234567", "+123 +456 +7"},
      {"12 3", "123", ""},
      {"12345", "12345", ""},             // Not split.
      {"1 23", "1234", "b=234"},          // The fullest with room.
      {"12 34", "123456", "+56"},         // Two that fit nowhere.
      {"1", "1234", "+234"},              // A full slice's worth.
      {"12 34", "1345", "a=15"},          // A dirty slice first.
      {"12 345", "13467", "a=17 b=346"},  // The fullest dirty one first.
      {"12 23", "123", "b=3"},
      {"12 12", "12", "-b"},
      {"123 4", "1235", "b=5"},
  };
  for (const Case& each : cases) {
    Cluster cluster;
    for (const std::string_view slice : Split(each.slices, ' ')) cluster.AddSlice(slice);
    cluster.AddPods(each.pods);
    EXPECT_EQ(cluster.Writes(), each.writes) << each.slices << " / " << each.pods;
  }
}

TEST(PlanSlices, FollowsEachKindOfChange) {
  using Edit = void (*)(Cluster&);
  const std::vector<std::pair<Edit, std::string_view>> cases = {
      {[](Cluster& c) { c.slices[0].entries[0].target.resource_version = "7"; }, ""},
      {[](Cluster& c) { c.options.trigger_time = Time(); }, ""},
      {[](Cluster& c) { c.service.headless = true; }, "a=12"},
      {[](Cluster& c) { c.service.ip_families = {"IPv4", "IPv9"}; }, ""},
      {[](Cluster& c) { c.pods[0].ips = {"127.0.0.1"}; }, "a=2"},
      {[](Cluster& c) { c.service.labels = {{"team", "a"}}; }, "a=12"},
      {[](Cluster& c) { c.pods[0].meta.uid = "successor"; }, "a=12"},
      {[](Cluster& c) { c.pods[0].meta.deletion_time = Time(); }, "a=12"},
      {[](Cluster& c) { c.pods[0].ips = {"10.9.9.9"}; }, "a=21"},
      {[](Cluster& c) { c.pods[0].node_name = "missing"; }, "a=2"},
      {[](Cluster& c) { c.topology.zones["a"] = "z9"; }, "a=12"},
      {[](Cluster& c) { c.service.ports = {}; }, "a=12"},
      {[](Cluster& c) {
         c.service.ports = {};
         c.slices[0].ports = {};
       },
       ""},
      {[](Cluster& c) { c.service.ip_families = {"IPv6"}; }, "+ -a"},
      {[](Cluster& c) { c.service.meta.uid = "successor"; }, "+12 -a"},
      {[](Cluster& c) {
         c.service.meta.deletion_time = Time();
         c.AddPods("345");
       },
       ""},
      {[](Cluster& c) {
         c.service.meta.deletion_time = Time();
         c.service.meta.finalizers = {"orphan"};
         c.slices[0].meta.owners = {};
       },
       ""},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    Cluster cluster;
    cluster.AddSlice("12");
    cluster.AddPods("12");
    cases[i].first(cluster);
    EXPECT_EQ(cluster.Writes(), cases[i].second) << "case " << i;
  }
}

TEST(PlanSlices, AnUpdateKeepsWhatOthersAdded) {
  Cluster cluster;
  api::EndpointSlice& stored = cluster.AddSlice("1");
  stored.annotations = {{"theirs", "x"}};
  stored.meta.finalizers = {"theirs"};
  cluster.AddPods("12");
  const api::EndpointSlice next = cluster.Run().families[0].writes.updates.at(0).slice;
  EXPECT_TRUE(next.meta == stored.meta && next.annotations == stored.annotations);
}

TEST(PlanSlices, ReportsAPodOnAMissingNodeOnce) {
  Cluster cluster;
  cluster.service.ip_families = {"IPv4", "IPv6"};
  cluster.AddPods("1");
  cluster.pods[0].ips = {"10.0.0.1", "fd00::1"};
  cluster.pods[0].node_name = "missing";
  EXPECT_EQ(cluster.Run().on_missing_nodes.size(), 1U);
  cluster.service.publish_not_ready = true;
  EXPECT_TRUE(cluster.Run().on_missing_nodes.empty());
  EXPECT_EQ(cluster.Writes(), "+1 +1");
}

// One pod on each of those nodes.
Cluster HintedCluster(HintMode mode, std::string_view nodes, Shares shares) {
  Cluster cluster;
  cluster.options = {.max_entries = 100, .hints = mode};
  cluster.topology.shares = std::move(shares);
  for (const char node : nodes) {
    api::Pod& pod = cluster.pods.emplace_back(WebPod(static_cast<int>(cluster.pods.size())));
    pod.node_name = StrCat(node);
  }
  cluster.pods.emplace_back(WebPod(99)).ready = api::ConditionStatus::kFalse;
  return cluster;
}

TEST(Hints, AreGivenOnceAndThenKept) {
  struct Case {
    HintMode mode;
    std::string_view nodes;
    Shares shares;
    std::string_view hints;
    std::string_view refusal;
  };
  using enum HintMode;
  const Shares even{{"z1", 0.5}, {"z2", 0.5}};
  const std::vector<Case> cases = {
      {kNone, "ax", {}, "--"},
      {kPreferClose, "ax", {}, "z1--"},
      {kPreferSameNode, "ax", {}, "z1a-x-"},
      {kAuto, "ab", even, "z1-z2-"},
      {kAuto, "aaab", even, "z2-z1-z1-z2-"},
      {kAuto, "aaabb", {{"z1", 0.6}, {"z2", 0.4}}, "z1-z1-z1-z2-z2-"},
      {kAuto, "aabb", {{"z1", 0.75}, {"z2", 0.25}}, "z1-z1-z1-z2-"},
      {kAuto, "abc", even, "---", "Unable to allocate minimum required endpoints"},
      {kAuto, "aabc", even, "z1-z1-z2-z3-"},
      {kAuto, "ab", {}, "--", "Insufficient Node information"},
      {kAuto, "a", even, "-", "Insufficient number of endpoints (1 endpoints, 2 zones)"},
      {kAuto, "ax", even, "--", "One or more endpoints do not have a zone specified"},
  };
  for (const Case& each : cases) {
    Cluster cluster = HintedCluster(each.mode, each.nodes, each.shares);
    const FamilyPlan plan = cluster.Run().families[0];
    cluster.slices = {plan.writes.creates.at(0).slice};
    std::string hints;
    for (const api::SliceEntry& entry : cluster.slices[0].entries) {
      for (const api::Hint& hint : entry.for_zones) hints += hint.name.view();
      for (const api::Hint& hint : entry.for_nodes) hints += hint.name.view();
      if (entry.ready == true) hints += '-';
    }
    EXPECT_EQ(hints, each.hints) << each.nodes;
    EXPECT_EQ(plan.auto_refusal.has_value(), !each.refusal.empty()) << each.nodes;
    EXPECT_TRUE(plan.auto_refusal.value_or("").starts_with(each.refusal)) << each.nodes;
    EXPECT_EQ(cluster.Writes(), "") << each.nodes;
  }
}

TEST(Hints, ACleanSliceIsRewrittenOnlyWhereItsHintsAreWrong) {
  Cluster cluster = HintedCluster(HintMode::kAuto, "aabb", {{"z1", 0.5}, {"z2", 0.5}});
  cluster.slices = {cluster.Run().families[0].writes.creates.at(0).slice};
  std::swap(cluster.slices[0].entries[0].for_zones, cluster.slices[0].entries[3].for_zones);
  EXPECT_EQ(cluster.Writes(), "");
  cluster.topology.shares = {{"z1", 0.75}, {"z2", 0.25}};
  EXPECT_EQ(cluster.Writes(), "=012399");
  cluster.options.hints = HintMode::kNone;
  EXPECT_EQ(cluster.Writes(), "=012399");
}

TEST(Hints, AutoGoesFirstAndTheGateGuardsPreferSame) {
  api::Service service = WebService();
  service.traffic_distribution = "PreferSameNode";
  EXPECT_EQ(HintModeOf(service, true), HintMode::kPreferSameNode);
  EXPECT_EQ(HintModeOf(service, false), HintMode::kNone);
  service.traffic_distribution = "PreferClose";
  EXPECT_EQ(HintModeOf(service, false), HintMode::kPreferClose);
  service.topology_mode = "auto";
  EXPECT_EQ(HintModeOf(service, true), HintMode::kAuto);
}

TEST(ZoneCapacity, CountsReadyWorkers) {
  const auto make = [](const char* zone, std::int64_t millicores) {
    api::Node node;
    node.labels = {{"topology.kubernetes.io/zone", zone}};
    node.allocatable_millicores = millicores;
    node.ready = api::ConditionStatus::kTrue;
    return node;
  };
  std::vector<api::Node> nodes{make("z1", 3000), make("z2", 1000), make("", 1), make("z3", 1)};
  nodes[2].labels = {{"node-role.kubernetes.io/master", ""}};
  nodes[3].ready = api::ConditionStatus::kFalse;
  ZoneCapacity capacity;
  for (const api::Node& node : nodes) capacity.Replace(nullptr, &node);
  const Shares expected{{"z1", 0.75}, {"z2", 0.25}};
  EXPECT_EQ(capacity.shares(), expected);

  for (const api::Node& incomplete : {make("", 1), make("z1", 0)}) {
    capacity.Replace(nullptr, &incomplete);
    EXPECT_TRUE(capacity.shares().empty());
    capacity.Replace(&incomplete, nullptr);
    EXPECT_EQ(capacity.shares(), expected);
  }
  capacity.Replace(&nodes[1], nullptr);
  EXPECT_TRUE(capacity.shares().empty());
}

}  // namespace
}  // namespace skiff::controller::endpointslice
