#include "pkg/controller/services/endpointslice/controller.h"

#include <gtest/gtest.h>

#include <thread>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::endpointslice {
namespace {

constexpr std::string_view kService =
    R"({"metadata":{"namespace":"shop","name":"web","uid":"s","resourceVersion":"1"},)"
    R"("spec":{"clusterIP":"10.96.0.1","ipFamilies":["IPv4"],"selector":{"app":"web"},)"
    R"("publishNotReadyAddresses":true,"trafficDistribution":"PreferClose"}})";
constexpr std::string_view kServiceThatNeedsNodes =
    R"({"metadata":{"namespace":"shop","name":"web","uid":"s","resourceVersion":"1"},)"
    R"("spec":{"clusterIP":"10.96.0.1","ipFamilies":["IPv4"],"selector":{"app":"web"}}})";
constexpr std::string_view kPlaceholder =
    R"({"metadata":{"namespace":"shop","name":"web-a","uid":"a","resourceVersion":"2",)"
    R"("labels":{"kubernetes.io/service-name":"web",)"
    R"("endpointslice.kubernetes.io/managed-by":"endpointslice-controller.k8s.io"},)"
    R"("ownerReferences":[{"apiVersion":"v1","kind":"Service","name":"web","uid":"s",)"
    R"("controller":true,"blockOwnerDeletion":true}]},"addressType":"IPv4"})";

std::string Pod(int number) {
  return StrCat(R"({"metadata":{"namespace":"shop","name":"p)", number, R"(","uid":"u)", number,
                R"(","resourceVersion":"1","labels":{"app":"web"}},)",
                R"("spec":{"nodeName":"late"},"status":{"podIPs":[{"ip":"10.1.0.)", number,
                R"("}]}})");
}

class SliceMetrics : public testing::Test {
 protected:
  explicit SliceMetrics(std::string_view service = kService) {
    world_.server->On("GET /api/v1/services", fakes::ListReply({std::string(service)}));
    world_.server->On("GET /api/v1/pods", fakes::ListReply({Pod(1), Pod(2), Pod(3)}));
    world_.server->On("GET /api/v1/nodes", fakes::ListReply({}));
    world_.server->On("GET /apis/discovery.k8s.io/v1/endpointslices", fakes::ListReply({}));
    world_.StartInformers();
  }
  ~SliceMetrics() override { world_.informers.Stop(); }

  void Start() {
    thread_ = std::jthread([this](const std::stop_token& stop) { controller_->Run(stop); });
  }
  // Waits for the first sample, and expects the others with it.
  void Expect(const std::vector<std::string_view>& samples) {
    const auto served = [&](std::string_view sample) {
      return world_.metrics.Render().contains(StrCat("\nendpoint_slice_controller_", sample, '\n'));
    };
    ASSERT_TRUE(fakes::Eventually([&] { return served(samples[0]); })) << world_.metrics.Render();
    for (const std::string_view sample : samples) EXPECT_TRUE(served(sample)) << sample;
  }

  fakes::FakeWorld world_;
  std::unique_ptr<Controller> controller_ = Define().create(world_.context);
  std::jthread thread_;
};

TEST_F(SliceMetrics, FollowAServiceUntilItGoes) {
  world_.server->On("POST ",
                    fakes::FakeReply{.body = R"({"metadata":{"namespace":"shop","name":"web-a",
                                             "uid":"a","resourceVersion":"2"}})"});
  Start();
  const std::string changed =
      StrCat("endpointslices_changed_per_sync_sum",
             R"({topology="Disabled",traffic_distribution="PreferClose"} 1)");
  Expect({R"(syncs{result="success"} 1)", R"(changes{operation="create"} 1)",
          "endpoints_added_per_sync_sum 3", R"(endpoints_added_per_sync_bucket{le="32768"} 1)",
          "endpoints_removed_per_sync_sum 0", "endpoints_desired 3", "num_endpoint_slices 1",
          "desired_endpoint_slices 1", changed,
          R"(services_count_by_traffic_distribution{traffic_distribution="PreferClose"} 1)"});

  world_.server->SendEvent("/api/v1/services", "DELETED", kService);
  Expect({R"(syncs{result="success"} 2)", "endpoints_desired 0", "num_endpoint_slices 0",
          "desired_endpoint_slices 0",
          R"(services_count_by_traffic_distribution{traffic_distribution="PreferClose"} 0)"});
}

TEST_F(SliceMetrics, AFailedWriteIsAnErrorAndNoChange) {
  world_.server->On("POST ", fakes::ErrorReply(500));
  Start();
  Expect({R"(syncs{result="error"} 1)", R"(syncs{result="success"} 0)",
          R"(changes{operation="create"} 0)"});
}

class SliceRetries : public SliceMetrics {
 protected:
  SliceRetries() : SliceMetrics(kServiceThatNeedsNodes) {}

  bool QueueShows(std::string_view counter, int value) {
    const std::string sample =
        StrCat("\nworkqueue_", counter, R"(_total{name="endpoint_slice"} )", value, '\n');
    const auto shows = [&] { return world_.metrics.Render().contains(sample); };
    // A scrape takes the queue's lock, so the second finds a retry's timer set, and fired if due.
    return fakes::Eventually(shows) && shows();
  }
  // Lets the first five syncs fail. Left to double, the next delay is 16 s.
  void FailFiveTimes() {
    for (int failures = 1; failures < 5; ++failures) {
      ASSERT_TRUE(QueueShows("retries", failures));
      world_.clock.Step(1s * (1 << (failures - 1)));
    }
    ASSERT_TRUE(QueueShows("retries", 5));
  }
};

TEST_F(SliceRetries, AFailedWriteIsTriedAgainWithinTenSeconds) {
  world_.server->On("POST ", fakes::ErrorReply(500));
  Start();
  FailFiveTimes();
  world_.clock.Step(10s);
  EXPECT_TRUE(QueueShows("retries", 6));
}

TEST_F(SliceRetries, AMissingNodeAloneIsTriedEverMoreRarely) {
  world_.server->On("POST ", fakes::FakeReply{.body = std::string(kPlaceholder)});
  Start();
  FailFiveTimes();
  world_.clock.Step(14s);
  EXPECT_TRUE(QueueShows("adds", 5));
  world_.clock.Step(2s);
  EXPECT_TRUE(QueueShows("adds", 6));
}

TEST_F(SliceRetries, ANodeThatArrivesDoesNotWaitForTheRetry) {
  world_.server->On("POST ", fakes::FakeReply{.body = std::string(kPlaceholder)});
  world_.server->On("PUT ", fakes::FakeReply{.body = std::string(kPlaceholder)});
  Start();
  FailFiveTimes();
  Expect({"endpoints_desired 0"});
  world_.server->SendEvent("/api/v1/nodes", "ADDED",
                           R"({"metadata":{"name":"late","uid":"n","resourceVersion":"3"}})");
  Expect({"endpoints_desired 3"});
}

}  // namespace
}  // namespace skiff::controller::endpointslice
