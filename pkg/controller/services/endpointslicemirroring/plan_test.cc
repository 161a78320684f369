#include "pkg/controller/services/endpointslicemirroring/plan.h"

#include <gtest/gtest.h>

#include "pkg/controller/services/service_tracker.h"
#include "test/fakes/service_objects.h"

namespace skiff::controller::endpointslicemirroring {
namespace {

api::Endpoints Source() {
  api::Endpoints endpoints;
  endpoints.meta = {.ns = "shop", .name = "db", .uid = "db-uid"};
  endpoints.subsets = {{.ready = {{.ip = "10.0.0.9"}, {.ip = "10.0.0.8"}},
                        .not_ready = {{.ip = "10.0.0.1"}},
                        .ports = {{.name = "sql", .protocol = "TCP", .port = 5432}}}};
  return endpoints;
}

// Each write, with the addresses that it lists. Those that are not ready follow a "!".
std::string Describe(const Plan& plan) {
  std::vector<std::string> words;
  const auto add = [&](std::string_view verb, const api::EndpointSlice& slice) {
    words.emplace_back(verb);
    for (const api::SliceEntry& entry : slice.entries) {
      words.push_back(StrCat(entry.ready == true ? "" : "!", entry.addresses[0]));
    }
  };
  for (const auto& [family, writes] : plan.families) {
    for (const auto& put : writes.creates) add("create", put.slice);
    for (const auto& put : writes.updates) add("update", put.slice);
    words.insert(words.end(), writes.deletes.size(), "delete");
  }
  return Join(words, " ");
}

TEST(ShouldMirror, NeedsEveryCondition) {
  api::Service service = fakes::WebService();
  api::Endpoints endpoints = Source();
  EXPECT_FALSE(ShouldMirror(&service, &endpoints));
  service.selector = {};
  EXPECT_FALSE(ShouldMirror(nullptr, &endpoints));
  EXPECT_FALSE(ShouldMirror(&service, nullptr));
  endpoints.labels = {{"endpointslice.kubernetes.io/skip-mirror", "true"}};
  EXPECT_FALSE(ShouldMirror(&service, &endpoints));
  endpoints.labels = {{"endpointslice.kubernetes.io/skip-mirror", "True"}};
  EXPECT_TRUE(ShouldMirror(&service, &endpoints));
  endpoints.annotations = {{services::kLeaderAnnotation, ""}};
  EXPECT_FALSE(ShouldMirror(&service, &endpoints));
}

TEST(PlanMirror, FollowsEachKindOfChange) {
  using Slices = std::vector<api::EndpointSlice>;
  using Edit = void (*)(api::Endpoints&, Slices&);
  constexpr std::string_view kRewrite = "update !10.0.0.1 10.0.0.8 10.0.0.9";
  const std::vector<std::pair<Edit, std::string_view>> cases = {
      {[](api::Endpoints&, Slices& s) { std::swap(s[0].entries[0], s[0].entries[1]); }, ""},
      {[](api::Endpoints& e, Slices&) {
         e.annotations = {{services::kTriggerTimeAnnotation, "t"}};
       },
       ""},
      {[](api::Endpoints& e, Slices&) { e.annotations = {{"note", "x"}}; }, kRewrite},
      {[](api::Endpoints& e, Slices&) { e.labels = {{"team", "a"}}; }, kRewrite},
      {[](api::Endpoints& e, Slices&) { e.meta.uid = "successor"; }, kRewrite},
      {[](api::Endpoints& e, Slices&) { e.subsets[0].ports[0].port = 1; }, kRewrite},
      {[](api::Endpoints&, Slices& s) { s[0].entries[0].zone = "z1"; }, kRewrite},
      {[](api::Endpoints&, Slices& s) { s[0].entries[0] = s[0].entries[1]; }, kRewrite},
      {[](api::Endpoints&, Slices& s) { s.push_back(s[0]); }, "delete"},
      {[](api::Endpoints& e, Slices&) { e.subsets = {}; }, "delete"},
      {[](api::Endpoints& e, Slices&) { e.subsets[0].ready.push_back({.ip = "fd00:0::01"}); },
       "create fd00::1"},
      {[](api::Endpoints& e, Slices&) { e.subsets[0].ready.push_back({.ip = "10.0.0.01"}); }, ""},
      {[](api::Endpoints& e, Slices& s) {
         e.meta.deletion_time = Time();
         s.clear();
       },
       ""},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    api::Endpoints endpoints = Source();
    Slices slices{PlanMirror(endpoints, {}, 10).families.at("IPv4").creates.at(0).slice};
    cases[i].first(endpoints, slices);
    EXPECT_EQ(Describe(PlanMirror(endpoints, fakes::Shared(slices), 10)), cases[i].second)
        << "case " << i;
  }
}

TEST(PlanMirror, TakesReadyAddressesFirstAndSkipsInvalidOnes) {
  api::Endpoints endpoints = Source();
  endpoints.subsets[0].ready.push_back({.ip = "0.bad"});
  const Plan plan = PlanMirror(endpoints, {}, 2);
  EXPECT_EQ(Describe(plan), "create 10.0.0.8 10.0.0.9");
  EXPECT_EQ(plan.skipped, 2U);
  EXPECT_EQ(plan.invalid, 1U);
}

}  // namespace
}  // namespace skiff::controller::endpointslicemirroring
