#include "pkg/controller/services/endpointslicemirroring/controller.h"

#include <gtest/gtest.h>

#include <thread>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::endpointslicemirroring {
namespace {

constexpr const char* kService =
    R"({"metadata":{"namespace":"shop","name":"db","uid":"s","resourceVersion":"1"}})";
constexpr const char* kEndpoints =
    R"({"metadata":{"namespace":"shop","name":"db","uid":"e","resourceVersion":"1"},)"
    R"("subsets":[{"addresses":[{"ip":"10.2.0.1"},{"ip":"10.2.0.2"},)"
    R"({"ip":"10.2.0.3"},{"ip":"bad"}]}]})";
constexpr const char* kSlice = R"({
  "metadata":{"namespace":"shop","name":"db-a","uid":"a","resourceVersion":"1","labels":{
    "kubernetes.io/service-name":"db",
    "endpointslice.kubernetes.io/managed-by":"endpointslicemirroring-controller.k8s.io"}},
  "addressType":"IPv4",
  "endpoints":[{"addresses":["10.2.0.1"],"conditions":{"ready":false}},
               {"addresses":["10.2.0.9"],"conditions":{"ready":true}}]})";

TEST(MirroringMetrics, FollowEndpointsUntilTheyGo) {
  fakes::FakeWorld world;
  const std::unique_ptr<Controller> controller = Define().create(world.context);
  world.server->On("GET /api/v1/services", fakes::ListReply({kService}));
  world.server->On("GET /api/v1/endpoints", fakes::ListReply({kEndpoints}));
  world.server->On("GET /apis/discovery.k8s.io/v1/endpointslices", fakes::ListReply({kSlice}));
  world.server->On("PUT ", fakes::FakeReply{.body = kSlice});
  world.server->On("DELETE ", fakes::FakeReply{.body = kSlice});
  world.StartInformers();
  const std::jthread thread([&](const std::stop_token& stop) { controller->Run(stop); });
  const auto value_of = [&](std::string_view series) {
    const std::string page = world.metrics.Render();
    const std::string start = StrCat("\nendpoint_slice_mirroring_controller_", series, ' ');
    const size_t at = page.find(start);
    return at == std::string::npos ? -1 : std::stod(page.substr(at + start.size()));
  };

  // The start queues the key twice, so there may be two syncs. Each plans the same.
  EXPECT_TRUE(fakes::Eventually([&] { return value_of("endpoints_sync_duration_count") > 0; }));
  EXPECT_EQ(value_of("endpoints_desired"), 3);
  EXPECT_EQ(value_of("num_endpoint_slices"), 1);
  EXPECT_EQ(value_of("desired_endpoint_slices"), 1);

  world.server->SendEvent("/api/v1/endpoints", "DELETED", kEndpoints);
  EXPECT_TRUE(fakes::Eventually([&] { return value_of(R"(changes{operation="delete"})") == 1; }));
  const auto syncs = static_cast<double>(world.server->Seen("PUT ").size());
  EXPECT_EQ(value_of(R"(changes{operation="update"})"), syncs);
  EXPECT_EQ(value_of("endpoints_added_per_sync_sum"), 2 * syncs);
  EXPECT_EQ(value_of("endpoints_updated_per_sync_sum"), syncs);
  EXPECT_EQ(value_of("endpoints_removed_per_sync_sum"), syncs);
  EXPECT_EQ(value_of("addresses_skipped_per_sync_sum"), syncs);
  EXPECT_EQ(value_of("endpoints_desired"), 0);
  EXPECT_EQ(value_of("num_endpoint_slices"), 0);
  EXPECT_EQ(value_of("desired_endpoint_slices"), 0);
  world.informers.Stop();
}

}  // namespace
}  // namespace skiff::controller::endpointslicemirroring
