#include "pkg/controller/services/endpoints/plan.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "pkg/controller/services/service_tracker.h"
#include "test/fakes/service_objects.h"

namespace skiff::controller::endpoints {
namespace {

using fakes::Shared;
using fakes::WebPod;
using fakes::WebService;

api::Endpoints Created(const api::Service& service, const std::vector<api::Pod>& pods) {
  return PlanEndpoints(service, Shared(pods), nullptr, std::nullopt).value_or(Write()).endpoints;
}

// Has the port "admin" beside "http".
api::Service TwoPortService() {
  api::Service service = WebService();
  service.ports = {service.ports[0],
                   {.name = "admin", .protocol = "TCP", .target = {.name = "admin"}}};
  return service;
}

api::Pod AdminPod(int number) {
  api::Pod pod = WebPod(number);
  pod.ports = {{.name = "admin", .protocol = "TCP", .port = 9000}};
  return pod;
}

TEST(Truncate, SharesOutTheCapacityReadyFirst) {
  using Sizes = std::vector<std::pair<size_t, size_t>>;
  const std::vector<std::pair<Sizes, Sizes>> cases = {
      {{{600, 400}}, {{600, 400}}},
      {{{600, 401}}, {{600, 400}}},
      {{{1001, 5}}, {{1000, 0}}},
      {{{1000, 0}, {0, 5}}, {{1000, 0}}},
      {{{500, 1}, {500, 1}, {500, 1}}, {{334, 0}, {334, 0}, {332, 0}}},
      {{{450, 300}, {450, 100}}, {{450, 75}, {450, 25}}},
      {{{2000, 0}, {1, 0}}, {{1000, 0}}},
  };
  for (const auto& [given, expected] : cases) {
    services::Subsets subsets(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      subsets[i].ready.resize(given[i].first);
      subsets[i].not_ready.resize(given[i].second);
    }
    EXPECT_EQ(Truncate(subsets), given != expected);
    Sizes left;
    for (const auto& subset : subsets)
      left.emplace_back(subset.ready.size(), subset.not_ready.size());
    EXPECT_EQ(left, expected);
  }
}

TEST(PlanEndpoints, ListsCandidatesByReadiness) {
  std::vector<api::Pod> pods{WebPod(1), WebPod(2), WebPod(3), WebPod(4)};
  pods[1].ready = api::ConditionStatus::kFalse;
  pods[2].meta.deletion_time = Time();
  pods[3].phase = "Succeeded";
  const auto address = [&](size_t i) {
    return api::EndpointAddress{
        .ip = pods[i].ips[0], .node_name = "a", .target = services::TargetOf(pods[i])};
  };
  const services::Subsets expected{{.ready = {address(0)},
                                    .not_ready = {address(1)},
                                    .ports = {{.name = "http", .protocol = "TCP", .port = 80}}}};
  EXPECT_TRUE(Created(WebService(), pods).subsets == expected);
}

TEST(PlanEndpoints, OnlyAHeadlessServiceWithoutPortsListsPodsWithoutPorts) {
  api::Service service = WebService();
  service.headless = true;
  service.ports = {{.protocol = "TCP", .target = {.name = "absent"}}};
  EXPECT_TRUE(Created(service, {WebPod(1)}).subsets.empty());
  service.ports = {};
  EXPECT_EQ(Created(service, {WebPod(1)}).subsets.size(), 1U);
}

TEST(PlanEndpoints, WritesOnlyRealDifferences) {
  using Edit = void (*)(api::Endpoints&);
  const std::vector<std::pair<Edit, std::string_view>> cases = {
      {[](api::Endpoints& e) { std::ranges::reverse(e.subsets); }, ""},
      {[](api::Endpoints& e) { std::ranges::reverse(e.subsets[1].ready); }, ""},
      {[](api::Endpoints& e) { e.subsets[0].ready[0].target.resource_version = "7"; }, ""},
      {[](api::Endpoints& e) { e.labels = e.labels.With(services::kHeadlessLabel, ""); },
       "copy the Service's labels"},
      {[](api::Endpoints& e) { e.annotations = e.annotations.With("theirs", "x"); }, ""},
      {[](api::Endpoints& e) { e.labels = e.labels.With("stray", "x"); },
       "copy the Service's labels"},
      {[](api::Endpoints& e) { e.annotations = {{kOverCapacityAnnotation, "truncated"}}; },
       "no longer over capacity"},
      {[](api::Endpoints& e) { e.subsets[0].ready[0].node_name = "b"; },
       "list 3 ready and 0 not ready addresses"},
      {[](api::Endpoints& e) { e.subsets.push_back(e.subsets[0]); },
       "list 3 ready and 0 not ready addresses"},
  };
  const std::vector<api::Pod> pods{AdminPod(1), WebPod(2)};
  for (const auto& [edit, reason] : cases) {
    api::Endpoints stored = Created(TwoPortService(), pods);
    edit(stored);
    EXPECT_EQ(
        PlanEndpoints(TwoPortService(), Shared(pods), &stored, Time()).value_or(Write()).reason,
        reason);
  }
}

TEST(PlanEndpoints, AnUpdateKeepsWhatOthersAdded) {
  api::Endpoints stored = Created(WebService(), {});
  stored.meta.finalizers = {"theirs"};
  stored.meta.resource_version = "7";
  stored.annotations = {{"theirs", "x"}, {services::kTriggerTimeAnnotation, "old"}};
  const api::Endpoints next =
      PlanEndpoints(WebService(), Shared<api::Pod>({WebPod(1)}), &stored, std::nullopt)
          .value_or(Write())
          .endpoints;
  EXPECT_TRUE(next.meta == stored.meta);
  EXPECT_EQ(next.meta.resource_version, "7");
  EXPECT_TRUE(next.annotations == (api::StringMap{{"theirs", "x"}}));
}

TEST(PlanEndpoints, AcceptsATruncationMadeInAnotherOrder) {
  std::vector<api::Pod> pods;
  pods.reserve(700);
  for (int i = 0; i < 700; ++i) pods.push_back(i < 401 ? AdminPod(i) : WebPod(i));
  api::Endpoints stored = Created(TwoPortService(), pods);
  const size_t ours = stored.subsets[0].ready.size();
  std::ranges::reverse(stored.subsets);
  stored = PlanEndpoints(TwoPortService(), Shared(pods), &stored, {}).value_or(Write()).endpoints;
  ASSERT_EQ(stored.subsets.size(), 2U);
  EXPECT_EQ(stored.subsets[1].ready.size(), ours - 1);
  EXPECT_EQ(stored.annotations.Get(kOverCapacityAnnotation), "truncated");
  EXPECT_FALSE(PlanEndpoints(TwoPortService(), Shared(pods), &stored, {}));
}

}  // namespace
}  // namespace skiff::controller::endpoints
