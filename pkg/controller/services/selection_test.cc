#include <gtest/gtest.h>

#include <algorithm>

#include "pkg/controller/services/packing.h"
#include "pkg/controller/services/service_tracker.h"
#include "test/fakes/fake_world.h"
#include "test/fakes/service_objects.h"

namespace skiff::controller::services {
namespace {

using fakes::WebPod;
using fakes::WebService;
using PodEdit = void (*)(api::Pod&);

TEST(Membership, StandingIsTheFirstReasonThatApplies) {
  struct Case {
    PodEdit edit;
    bool node_exists;
    Standing normally;
    Standing publishing;
  };
  using enum Standing;
  const std::vector<Case> cases = {
      {[](api::Pod&) {}, true, kReady, kReady},
      {[](api::Pod&) {}, false, kNodeMissing, kReady},
      {[](api::Pod& pod) { pod.ready = api::ConditionStatus::kUnknown; }, true, kNotReady, kReady},
      {[](api::Pod& pod) { pod.meta.deletion_time = Time(); }, true, kTerminating, kReady},
      {[](api::Pod& pod) { pod.ips = {"fd00::1"}; }, false, kNoIp, kNoIp},
      {[](api::Pod& pod) { pod.phase = "Failed"; }, true, kFinished, kFinished},
  };
  for (const Case& each : cases) {
    api::Service service = WebService();
    api::Pod pod = WebPod(1);
    each.edit(pod);
    EXPECT_EQ(StandingOf(service, pod, "IPv4", each.node_exists), each.normally);
    service.publish_not_ready = true;
    EXPECT_EQ(StandingOf(service, pod, "IPv4", each.node_exists), each.publishing);
  }
}

TEST(Membership, KnowsWhichAddressesTheApiServerRefuses) {
  for (const char* ip : {"0.0.0.0", "127.9.0.1", "169.254.1.1", "224.0.0.251", "::", "::1",
                         "fe80::1", "febf::1", "ff02::1", "ff12::1"}) {
    EXPECT_FALSE(MayBeEndpoint(ip)) << ip;
  }
  for (const char* ip : {"0.0.0.1", "12.7.0.1", "169.25.4.1", "224.0.1.1", "::2", "fe8::1",
                         "fec0::1", "ff05::1", "fd00::1"}) {
    EXPECT_TRUE(MayBeEndpoint(ip)) << ip;
  }
}

TEST(Membership, NamedPortNeedsTheSameProtocol) {
  api::Pod pod = WebPod(1);
  pod.ports = {{.name = "dns", .protocol = "UDP", .port = 1},
               {.name = "dns", .protocol = "TCP", .port = 2},
               {.name = "dns", .protocol = "TCP", .port = 3}};
  EXPECT_EQ(ResolvePort({.protocol = "TCP", .target = {.name = "dns"}}, pod), 2);
  EXPECT_EQ(ResolvePort({.protocol = "SCTP", .target = {.name = "dns"}}, pod), std::nullopt);
  EXPECT_EQ(ResolvePort({.protocol = "TCP", .target = {.number = 9}}, pod), 9);
}

TEST(Membership, OnlyChangesThatShowInOutputCount) {
  const std::vector<std::pair<PodEdit, bool>> cases = {
      {[](api::Pod& pod) { pod.ready = api::ConditionStatus::kFalse; }, true},
      {[](api::Pod& pod) { pod.ips = {}; }, true},
      {[](api::Pod& pod) { pod.meta.deletion_time = Time(); }, true},
      {[](api::Pod& pod) { pod.phase = "Succeeded"; }, true},
      {[](api::Pod& pod) { pod.node_name = "b"; }, true},
      {[](api::Pod& pod) { pod.phase = "Unknown"; }, false},
      {[](api::Pod& pod) { pod.ready_transition_time = Time(); }, false},
  };
  for (const auto& [edit, counts] : cases) {
    api::Pod after = WebPod(1);
    edit(after);
    EXPECT_EQ(ChangesEndpoint(WebPod(1), after), counts);
  }
}

// "1,2:a,!b" is ports 1 and 2, with a ready and b not ready.
api::EndpointSubset ParseSubset(std::string_view text) {
  const std::vector<std::string_view> sides = Split(text, ':');
  api::EndpointSubset subset;
  for (const std::string_view port : Split(sides[0], ',')) subset.ports.push_back({.name = port});
  for (const std::string_view ip : Split(sides[1], ',')) {
    const bool ready = !ip.starts_with('!');
    (ready ? subset.ready : subset.not_ready).push_back({.ip = ip.substr(ready ? 0 : 1)});
  }
  return subset;
}

Subsets ParseSubsets(std::string_view text) {
  Subsets subsets;
  for (const std::string_view subset : Split(text, ' ')) subsets.push_back(ParseSubset(subset));
  return subsets;
}

TEST(Pack, GroupsByPort) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"", ""},
      {"1:", ""},
      {"1:10.9,10.10", "1:10.10,10.9"},
      {"1:a,b 2:b,a", "1,2:a,b"},
      {"1,2:a 1:b", "1:a,b 2:a"},
      {"1:a 1:!a", "1:!a"},
      {"1:!a 1:a", "1:!a"},
      {"1:a 2:!a", "1:a 2:!a"},
      {":a :b", ":a,b"},
      {":a 1:a", "1:a"},
  };
  for (const auto& [given, packed] : cases) {
    EXPECT_TRUE(Pack(ParseSubsets(given)) == ParseSubsets(packed)) << given;
  }
}

TEST(Pack, AnAddressIsItsIpAndUid) {
  const api::EndpointAddress first{.ip = "a", .hostname = "first", .target = {.uid = "2"}};
  const api::EndpointAddress again{.ip = "a", .hostname = "again", .target = {.uid = "2"}};
  const api::EndpointAddress other{.ip = "a", .target = {.uid = "1"}};
  EXPECT_TRUE(Pack({{.ready = {first, again, other}}}) == (Subsets{{.ready = {other, first}}}));
}

TEST(TriggerTimes, IsTheEarliestNews) {
  struct Step {
    std::vector<std::pair<int, int>> pod_seconds;
    std::optional<int> expected;
  };
  const std::vector<Step> steps = {
      {{{1, 10}}, 100},                      // The Service's creation.
      {{{1, 10}}, std::nullopt},             // Nothing new.
      {{{1, 300}, {2, 200}}, 200},           // A change and a new pod.
      {{{1, 300}, {2, 200}, {3, 5}}, 5},     // An old pod, newly selected.
      {{{1, 250}, {2, 200}}, std::nullopt},  // A time that went back, and a deletion.
      {{{1, 260}, {2, 200}}, 260},
  };
  const auto at = [](int seconds) { return Time(std::chrono::seconds(seconds)); };
  api::Service service = WebService();
  service.creation_time = at(100);
  TriggerTimes times;
  for (const Step& step : steps) {
    std::vector<api::Pod> pods{WebPod(9)};  // Without a Ready condition's time.
    for (const auto& [number, seconds] : step.pod_seconds) {
      pods.emplace_back(WebPod(number)).ready_transition_time = at(seconds);
    }
    EXPECT_TRUE(times.Advance(service, fakes::Shared(pods)) == step.expected.transform(at));
  }
}

api::StringMap Pairs(std::string_view text) {
  std::vector<api::StringMap::Entry> pairs;
  for (const std::string_view pair : Split(text, ' ')) {
    pairs.push_back({.key = pair.substr(0, 1), .value = pair.substr(1)});
  }
  return api::StringMap(std::move(pairs));
}

TEST(SelectorIndex, FindsExactlyTheSelectingServicesAndFreesThem) {
  SelectorIndex index;
  std::vector<api::Service> services;
  for (const char* selector : {"", "a1", "a2", "a1 b1", "a1 c1", "b1", "a1 b1 c1"}) {
    api::Service& service = services.emplace_back(WebService());
    service.meta.name = selector;
    service.selector = Pairs(selector);
    index.Replace(nullptr, &service);
  }
  const auto selecting = [&](std::string_view labels, const char* ns) {
    api::Pod pod = WebPod(1);
    pod.meta.ns = ns;
    pod.labels = Pairs(labels);
    std::vector<Symbol> names;
    for (const api::ObjectKey& key : index.Selecting(pod)) names.push_back(key.name);
    std::ranges::sort(names);
    return Join(names, ",");
  };
  EXPECT_EQ(selecting("a1 b2 c1", "shop"), "a1,a1 c1");
  EXPECT_EQ(selecting("a1 b1 c1", "shop"), "a1,a1 b1,a1 b1 c1,a1 c1,b1");
  EXPECT_EQ(selecting("c1", "shop"), "");
  EXPECT_EQ(selecting("a1", "other"), "");

  index.Replace(&services[1], nullptr);
  EXPECT_EQ(selecting("a1 c1", "shop"), "a1 c1");
  services.erase(services.begin() + 1);
  for (const api::Service& service : services) index.Replace(&service, nullptr);
  EXPECT_TRUE(index.empty());
}

TEST(ServiceTracker, OnlyALargeServiceRestsAfterAWrite) {
  fakes::FakeWorld world;
  ServiceTracker tracker(world.context, 0s);
  const api::ObjectKey key = WebService().meta.key();
  tracker.RestAfterWrite(key, 499);
  EXPECT_FALSE(tracker.RestLeft(key));
  tracker.RestAfterWrite(key, 5000);
  world.clock.Step(400ms);
  EXPECT_TRUE(tracker.RestLeft(key) == 100ms);
  world.clock.Step(100ms);
  EXPECT_FALSE(tracker.RestLeft(key));
}

}  // namespace
}  // namespace skiff::controller::services
