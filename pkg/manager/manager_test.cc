#include "pkg/manager/manager.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "pkg/api/node.h"
#include "pkg/api/pod.h"
#include "pkg/base/strings.h"
#include "pkg/manager/version.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

namespace skiff::manager {
namespace {

using fakes::Eventually;
using fakes::FakeReply;
using fakes::SeenRequest;

constexpr std::string_view kLeases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

// Deletes the node "first" when it starts, and tries to delete "late" once it is stopped.
template <class Watched>
class Deleter : public controller::Controller {
 public:
  explicit Deleter(controller::Context& context) : client_(context.client) {
    context.Require<Watched>();
  }

  void Observe(const std::stop_token& /*stop*/) override { observed_ = true; }
  bool IsWarm() const override { return observed_; }

  void Run(const std::stop_token& stop) override {
    static_cast<void>(client_.Delete(api::Node::kResource, {.name = "first"}, {}, stop));
    WaitForStop(stop);
    static_cast<void>(client_.Delete(api::Node::kResource, {.name = "late"}, {}, {}));
  }

  std::optional<controller::DebugPage> Debug(std::string_view page,
                                             const server::Query& /*query*/) override {
    if (page != "observed") return std::nullopt;
    return controller::DebugPage{"text/plain", observed_ ? "yes" : "no"};
  }

 private:
  client::Client& client_;
  std::atomic<bool> observed_ = false;
};

FakeReply LeaseHeldBy(std::string_view holder) {
  return {.body =
              StrCat(R"({"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":)",
                     R"({"namespace":"kube-system","name":"skiff","uid":"u",)",
                     R"("resourceVersion":"1"},)",
                     R"("spec":{"leaseDurationSeconds":15,"holderIdentity":")", holder, R"("}})")};
}

class ManagerTest : public testing::Test {
 protected:
  ManagerTest() {
    server_->On("GET /api/v1/nodes", fakes::ListReply({}));
    server_->On("GET /api/v1/pods", fakes::ListReply({}));
    server_->On("DELETE ", FakeReply{.body = R"({"kind":"Status","status":"Success"})"});
    server_->On(StrCat("GET ", kLeases), LeaseHeldBy(""));
    server_->On(StrCat("PUT ", kLeases),
                [](const SeenRequest& request) { return FakeReply{.body = request.body}; });
  }

  void Start(std::vector<std::string> flags) {
    const std::vector<controller::Definition> registry{
        {.name = "nodes-controller",
         .alias = "n",
         .client_name = "node-client",
         .create = controller::Create<Deleter<api::Node>>},
        {.name = "pods-controller",
         .client_name = "pod-client",
         .create = controller::Create<Deleter<api::Pod>>}};
    if (!Join(flags, " ").contains("--controllers")) {
      flags.emplace_back("--controllers=nodes-controller,pods-controller");
    }
    flags.emplace_back("--kube-api-qps=-1");
    options_ =
        std::get<Options>(ReadCommandLine(registry, flags, [](const LogOptions& /*options*/) {
                            return Status();
                          }).value());
    const auto connect = [this](const client::Config& /*config*/) {
      return Result<std::shared_ptr<client::Transport>>(server_);
    };
    manager_ = Manager::Create(options_, {.connect = connect}, clock_, metrics_).value();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      ending_ = manager_->Run(stop);
      ended_ = true;
    });
  }

  // Steps the clock while it waits.
  bool InTime(const std::function<bool()>& holds) {
    return Eventually([&] {
      clock_.Step(100ms);
      return holds();
    });
  }

  Manager::Ending Finish() {
    thread_ = {};
    manager_.reset();
    return ending_;
  }

  server::Reply Get(std::string_view path, const server::Query& query = {}) {
    for (const server::Route& route : manager_->Routes()) {
      if (server::PathMatches(route.pattern, path)) return route.handler(path, query);
    }
    return server::NotFound();
  }

  bool Runs(std::string_view name) {
    return Get("/metrics")
        .body.contains(StrCat("skiff_controller_running{controller=\"", name, "\"} 1"));
  }
  size_t Deletes() const { return server_->Seen("DELETE ").size(); }
  bool Released() const {
    return std::ranges::any_of(server_->Seen("PUT "), [](const SeenRequest& request) {
      return request.body.contains(R"("leaseDurationSeconds":1,)") ||
             request.body.contains(R"("leaseDurationSeconds":1})");
    });
  }

  fakes::FakeClock clock_;
  metrics::Registry metrics_;
  std::shared_ptr<fakes::FakeTransport> server_ = std::make_shared<fakes::FakeTransport>();
  Options options_;
  std::unique_ptr<Manager> manager_;
  Manager::Ending ending_ = Manager::Ending::kStopped;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

TEST_F(ManagerTest, AForbiddenResourceHoldsUpOnlyItsOwnController) {
  server_->On("GET /api/v1/pods", fakes::ErrorReply(403));
  Start({"--leader-elect=false"});
  ASSERT_TRUE(Eventually([&] { return Deletes() == 1; }));
  EXPECT_EQ(server_->Seen("DELETE ")[0].headers["User-Agent"], UserAgent("node-client"));
  EXPECT_TRUE(Runs("nodes-controller"));
  EXPECT_FALSE(Runs("pods-controller"));
  EXPECT_EQ(Get("/livez").body, "ok");
  EXPECT_TRUE(Get("/healthz", {{"verbose", ""}}).body.contains("[+]pods-controller ok\n"));
  EXPECT_EQ(Get("/readyz").code, 500);
  EXPECT_TRUE(Get("/readyz").body.contains("[-]pods failed: not synced yet\n"));

  server_->On("GET /api/v1/pods", fakes::ListReply({}));
  ASSERT_TRUE(InTime([&] { return Deletes() == 2; }));
  EXPECT_TRUE(Eventually([&] { return Get("/readyz").code == 200; }));
}

TEST_F(ManagerTest, AStandbyIsReadyAndWritesNothing) {
  server_->On(StrCat("GET ", kLeases), LeaseHeldBy("another"));
  Start({});
  ASSERT_TRUE(Eventually([&] {
    return Get("/readyz").code == 200 && !server_->Seen(StrCat("GET ", kLeases)).empty() &&
           Get("/debug/controllers/nodes-controller/observed").body == "yes";
  }));
  EXPECT_FALSE(Runs("nodes-controller"));
  EXPECT_EQ(Finish(), Manager::Ending::kStopped);
  EXPECT_TRUE(server_->Writes().empty());
}

TEST_F(ManagerTest, AStoppedLeaderReleasesTheLeaseAndWritesNoMore) {
  Start({});
  ASSERT_TRUE(Eventually([&] { return Deletes() == 2; }));
  EXPECT_EQ(Finish(), Manager::Ending::kStopped);
  EXPECT_TRUE(Released());
  EXPECT_EQ(Deletes(), 2);
}

TEST_F(ManagerTest, AnUnansweredWriteLeavesTheLeaseToExpire) {
  server_->On("DELETE ", [this](const SeenRequest& /*request*/) {
    ended_.wait(false);
    return FakeReply{};
  });
  Start(
      {"--controllers=n", "--leader-elect-lease-duration=2h", "--leader-elect-renew-deadline=1h"});
  EXPECT_TRUE(Eventually([&] { return Deletes() == 1; }));
  thread_.request_stop();
  EXPECT_TRUE(InTime([&] { return ended_.load(); }));
  ended_ = true;
  ended_.notify_all();
  EXPECT_EQ(Finish(), Manager::Ending::kStopped);
  EXPECT_FALSE(Released());
}

TEST_F(ManagerTest, ALostLeaseEndsTheRun) {
  Start({});
  ASSERT_TRUE(Eventually([&] { return Deletes() == 2; }));
  server_->On(StrCat("PUT ", kLeases), fakes::ErrorReply(500));
  ASSERT_TRUE(InTime([&] { return ended_.load(); }));
  EXPECT_EQ(Finish(), Manager::Ending::kLeaseLost);
  EXPECT_EQ(Deletes(), 2);
}

TEST_F(ManagerTest, ATakeoverHoldsBackOnlyTheControllerWhoseCacheIsStale) {
  server_->On(StrCat("GET ", kLeases), LeaseHeldBy("another"));
  Start({});
  ASSERT_TRUE(Eventually([&] { return server_->Seen("WATCH /api/v1/").size() == 2; }));
  server_->On("GET /api/v1/namespaces/skiff-probe/pods", fakes::ListReply({}, "5"));
  server_->On("GET /api/v1/pods", fakes::ErrorReply(500));
  server_->On(StrCat("GET ", kLeases), LeaseHeldBy(""));
  ASSERT_TRUE(InTime([&] { return server_->Seen("GET /api/v1/pods").size() > 1; }));
  EXPECT_TRUE(Eventually([&] { return Deletes() == 1; }));
  EXPECT_FALSE(Runs("pods-controller"));
  server_->On("GET /api/v1/pods", fakes::ListReply({}, "5"));
  EXPECT_TRUE(InTime([&] { return Deletes() == 2; }));
}

TEST_F(ManagerTest, ARestoreMakesTheControllersAnewAndTheOldOnesWriteNothing) {
  server_->Once("GET /api/v1/pods", fakes::ListReply({}, "9"));
  Start({"--leader-elect=false"});
  ASSERT_TRUE(Eventually([&] { return Deletes() == 2; }));
  server_->SendEvent("/api/v1/pods", "ERROR", R"({"code":410})");
  EXPECT_TRUE(InTime([&] { return Deletes() == 4; }));
  EXPECT_TRUE(server_->Seen("DELETE /api/v1/nodes/late").empty());
  EXPECT_TRUE(Get("/metrics").body.contains("\nskiff_storage_restores_total 1\n"));
}

TEST_F(ManagerTest, AStandaloneManagerGivesWayWhileTheReferencesLeaseIsRenewed) {
  const std::string theirs = StrCat("GET ", kLeases, "/kube-controller-manager");
  const auto renewed = [this](const SeenRequest& /*request*/) {
    api::Lease lease;
    lease.meta = {.name = "kube-controller-manager", .uid = "u"};
    lease.spec = {.holder = "rival", .duration_seconds = 3, .renew_time = clock_.WallNow()};
    return FakeReply{.body = api::ToJson(lease).text()};
  };
  const auto poll_thrice = [&] {
    const size_t polls = server_->Seen(theirs).size();
    return InTime([&] { return server_->Seen(theirs).size() > polls + 3; });
  };
  server_->On("GET /api/v1/namespaces/skiff-probe/", fakes::ListReply({}));
  server_->On(theirs, renewed);
  Start({"--standalone", "--leader-elect=false"});
  for (const size_t deletes : {0U, 2U}) {
    ASSERT_TRUE(poll_thrice());
    EXPECT_TRUE(Eventually([&] { return !Runs("nodes-controller"); }));
    EXPECT_EQ(Deletes(), deletes);
    server_->On(theirs, fakes::ErrorReply(404, "kube-controller-manager"));
    ASSERT_TRUE(InTime([&] { return Deletes() == deletes + 2; }));
    server_->On(theirs, renewed);
  }
  EXPECT_TRUE(server_->Seen("DELETE /api/v1/nodes/late").empty());
  Finish();
}

TEST_F(ManagerTest, ADryRunOnlyReads) {
  Start({"--dry-run"});
  ASSERT_TRUE(Eventually([&] {
    return Get("/metrics")
        .body.contains(R"(skiff_dry_run_writes_total{controller="pods-controller")");
  }));
  Finish();
  EXPECT_TRUE(server_->Writes().empty());
}

TEST_F(ManagerTest, ServesItsSettingsAndOnlyKnownDebugPages) {
  Start({"--controllers=n"});
  EXPECT_TRUE(Get("/configz").body.contains(R"("LeaseDuration":"15s")"));
  EXPECT_TRUE(Get("/metrics").body.contains("\nskiff_build_info{"));
  EXPECT_EQ(Get("/debug/controllers/nodes-controller/observed").content_type, "text/plain");
  for (const char* page :
       {"", "nodes-controller", "nodes-controller/x", "n/observed", "pods-controller/observed"}) {
    EXPECT_EQ(Get(StrCat("/debug/controllers/", page)).code, 404) << page;
  }
}

TEST(LogFormats, KeepAMessageOnOneLine) {
  const LogEntry entry{.severity = "WARNING",
                       .time = fakes::FakeClock::kStart + 1500us,
                       .file = "a.cc",
                       .line = 12,
                       .message = "\"x\"\nE0101 \x1b[2J"};
  EXPECT_EQ(FormatAsText(entry, 42),
            "W0101 00:00:00.001500      42 a.cc:12] \"x\"\\x0AE0101 \\x1B[2J\n");
  EXPECT_EQ(FormatAsJson(entry), R"({"ts":1893456000001.5,"level":"warning","caller":"a.cc:12",)"
                                 R"("msg":"\"x\"\nE0101 \u001B[2J"})"
                                 "\n");
}

TEST(LogFormats, JsonIsAlwaysValidUtf8) {
  const auto ends_with = [](std::string_view message, std::string_view written) {
    return FormatAsJson({.severity = "INFO", .message = message})
        .ends_with(StrCat(":\"", written, "\"}\n"));
  };
  EXPECT_TRUE(ends_with("größe 🙂", "größe 🙂"));
  EXPECT_TRUE(ends_with("\xFF!", "\uFFFD!"));
  EXPECT_TRUE(ends_with("\xC3\"", "\uFFFD\\\""));
  EXPECT_TRUE(ends_with("cut \xE2\x82", "cut \uFFFD\uFFFD"));
  EXPECT_TRUE(ends_with("overlong \xC0\x80", "overlong \uFFFD\uFFFD"));
  EXPECT_TRUE(ends_with("surrogate \xED\xA0\x80", "surrogate \uFFFD\uFFFD\uFFFD"));
}

}  // namespace
}  // namespace skiff::manager
