#include "pkg/controller/services/endpoints/controller.h"

#include <gtest/gtest.h>

#include <thread>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::endpoints {
namespace {

constexpr const char* kGetService = "GET /api/v1/namespaces/shop/services/web";
constexpr std::string_view kSelector = R"({"app":"web"})";
constexpr std::string_view kByHand = R"([{"addresses":[{"ip":"10.2.0.1"}]}])";

std::string Service(std::string_view selector) {
  return StrCat(R"({"metadata":{"namespace":"shop","name":"web","uid":"s","resourceVersion":"1"},)",
                R"("spec":{"clusterIP":"10.96.0.1","ipFamilies":["IPv4"],"selector":)", selector,
                "}}");
}

std::string Endpoints(int version, std::string_view subsets) {
  return StrCat(R"({"metadata":{"namespace":"shop","name":"web","uid":"e","resourceVersion":")",
                version,
                R"(","labels":{"endpoints.kubernetes.io/managed-by":"endpoint-controller"}},)",
                R"("subsets":)", subsets, "}");
}

// The controller, with these Services and Endpoints in its caches.
class Running : public fakes::FakeWorld {
 public:
  Running(const std::vector<std::string>& services, const std::string& endpoints) {
    server->On("GET /api/v1/services", fakes::ListReply(services));
    server->On("GET /api/v1/pods", fakes::ListReply({}));
    server->On("GET /api/v1/endpoints", fakes::ListReply({endpoints}));
    StartInformers();
  }
  ~Running() { informers.Stop(); }

  void Start() {
    thread_ = std::jthread([this](const std::stop_token& stop) { controller_->Run(stop); });
  }
  bool Concludes(std::string_view outcome) {
    const std::string series = StrCat("outcome=\"", outcome, "\"} 1");
    return fakes::Eventually([&] { return metrics.Render().contains(series); });
  }

 private:
  std::unique_ptr<Controller> controller_ = Define().create(context);
  std::jthread thread_;
};

TEST(EndpointsController, DeletesOnlyWhereALiveReadProvesTheServiceAbsent) {
  struct Case {
    fakes::FakeReply live;
    std::string_view outcome;
    size_t deletes;
  };
  const std::vector<Case> cases = {
      {{.body = Service("{}")}, "settled", 0},
      {fakes::ErrorReply(500), "retry", 0},
      {fakes::ErrorReply(404), "retry", 0},
      {fakes::ErrorReply(404, "web"), "settled", 1},
  };
  for (const Case& each : cases) {
    Running world({}, Endpoints(1, kByHand));
    world.server->On(kGetService, each.live);
    world.server->On("DELETE ", fakes::ErrorReply(404, "web"));
    world.Start();
    ASSERT_TRUE(world.Concludes(each.outcome)) << each.live.body;
    EXPECT_EQ(world.server->Seen(kGetService).size(), 1U) << each.live.body;
    EXPECT_EQ(world.server->Seen("DELETE ").size(), each.deletes) << each.live.body;
  }
}

TEST(EndpointsController, UndoesAnEditOnlyWhileTheLiveServiceHasASelector) {
  Running world({Service(kSelector)}, Endpoints(1, "[]"));
  world.server->On(kGetService, fakes::FakeReply{.body = Service("{}")});
  world.server->On("PUT ", fakes::FakeReply{.body = Endpoints(3, "[]")});
  world.Start();
  ASSERT_TRUE(world.Concludes("settled"));
  world.server->SendEvent("/api/v1/endpoints", "MODIFIED", Endpoints(2, kByHand));
  world.clock.Step(1s);
  ASSERT_TRUE(world.Concludes("retry"));
  EXPECT_TRUE(world.server->Writes().empty());

  world.server->On(kGetService, fakes::FakeReply{.body = Service(kSelector)});
  EXPECT_TRUE(fakes::Eventually([&] {
    world.clock.Step(5ms);
    return world.server->Seen("PUT ").size() == 1;
  }));
}

TEST(EndpointsController, AConflictCountsAsAnEdit) {
  Running world({Service(kSelector)}, Endpoints(1, kByHand));
  world.server->On("PUT ", fakes::ErrorReply(409));
  world.server->On("GET /api/v1/namespaces/shop/endpoints/web",
                   fakes::FakeReply{.body = Endpoints(2, kByHand)});
  world.server->On(kGetService, fakes::FakeReply{.body = Service("{}")});
  world.Start();
  ASSERT_TRUE(world.Concludes("retry"));
  EXPECT_EQ(world.server->Writes().size(), 1U);
}

TEST(EndpointsController, WhatOnlyALiveListShowsCountsAsAnEdit) {
  Running world({Service(kSelector)}, Endpoints(1, kByHand));
  world.server->On("PUT ", fakes::FakeReply{.body = Endpoints(2, "[]")});
  world.Start();
  ASSERT_TRUE(world.Concludes("settled"));
  world.server->On("GET /api/v1/namespaces/shop/endpoints?",
                   fakes::ListReply({Endpoints(3, kByHand)}, "3"));
  world.server->On(kGetService, fakes::FakeReply{.body = Service("{}")});
  world.clock.Step(1min);
  world.server->SendEvent("/api/v1/services", "MODIFIED", Service(R"({"app":"shop"})"));
  ASSERT_TRUE(world.Concludes("retry"));
  EXPECT_EQ(world.server->Writes().size(), 1U);
}

}  // namespace
}  // namespace skiff::controller::endpoints
