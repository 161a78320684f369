#include "pkg/client/client.h"

#include <gtest/gtest.h>
#include <httplib.h>

#include <atomic>
#include <thread>

#include "pkg/api/pod.h"
#include "pkg/base/strings.h"
#include "pkg/client/handshake_turns.h"
#include "pkg/client/http_transport.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

namespace skiff::client {
namespace {

using fakes::ErrorReply;
using fakes::FakeReply;

constexpr const char* kPod = R"({"metadata":{"name":"a","namespace":"n","uid":"u"}})";

FakeReply Page(std::string_view name, std::string_view next) {
  return {.body = StrCat(R"({"kind":"PodList","items":[{"metadata":{"name":")", name,
                         R"("}}],"metadata":{"resourceVersion":"4","continue":")", next, R"("}})")};
}

class ClientTest : public testing::Test {
 protected:
  Client Make(ClientOptions options = {.qps = -1}) {
    return {server_, std::move(options), clock_, metrics_};
  }
  static Status Get(Client& client) { return client.Get<api::Pod>({"n", "a"}, {}).status(); }
  static Status Delete(Client& client) {
    return client.Delete(api::Pod::kResource, {"n", "a"}, {.uid = "u", .reason = "why"}, {});
  }
  std::string ListedNames() {
    std::string names;
    for (const auto& pod : Make().List<api::Pod>({}, {}).value()) names += pod->meta.name;
    return names;
  }

  fakes::SelfSteppingClock clock_;
  metrics::Registry metrics_;
  std::shared_ptr<fakes::FakeTransport> server_ = std::make_shared<fakes::FakeTransport>();
};

TEST_F(ClientTest, ListsInPagesAndRepeatsABrokenPageWithoutDuplicates) {
  FakeReply broken = Page("b", "");
  broken.ending = {Fault::kBroken, "reset"};
  for (const FakeReply& reply : {Page("a", "x/y"), broken, Page("b", "")})
    server_->Once("GET", reply);
  EXPECT_EQ(ListedNames(), "ab");
  EXPECT_EQ(server_->Seen().back().line, "GET /api/v1/pods?limit=500&continue=x%2Fy");
}

TEST_F(ClientTest, PagesGrowWithALongListUnlessItsObjectsMayBeLarge) {
  const auto second_page = [&](const api::ObjectType& type, size_t padding) {
    const std::string item = StrCat(kPod, std::string(padding, ' '));
    server_->Once(
        "GET", {.body = StrCat(R"({"kind":"PodList","items":[)", Join(std::vector(4000, item), ","),
                               R"(],"metadata":{"continue":"x"}})")});
    server_->Once("GET", Page("b", ""));
    EXPECT_TRUE(Make().List(api::Pod::kResource, type, {}, {}));
    return server_->Seen().back().line;
  };
  EXPECT_EQ(second_page(api::TypeOf<api::Pod>(), 0), "GET /api/v1/pods?limit=1000&continue=x");
  EXPECT_EQ(second_page(api::TypeOf<api::Pod>(), 21'000), "GET /api/v1/pods?limit=500&continue=x");
  EXPECT_EQ(second_page(api::TypeOf<api::Object>(), 0), "GET /api/v1/pods?limit=500&continue=x");
}

TEST_F(ClientTest, AnExpiredPageStartsOverWithoutALimit) {
  for (const FakeReply& reply : {Page("a", "x"), ErrorReply(410), Page("b", "")})
    server_->Once("GET", reply);
  EXPECT_EQ(ListedNames(), "b");
  EXPECT_EQ(server_->Seen().back().line, "GET /api/v1/pods");
}

TEST_F(ClientTest, GivesUpPagesWithoutEnd) {
  int pages = 0;
  server_->On("GET", [&](const fakes::SeenRequest&) { return Page("a", StrCat(++pages)); });
  EXPECT_EQ(Make().List<api::Pod>({}, {}).status().message(),
            "the list has more than the limit of 10000 pages");
}

TEST_F(ClientTest, ObeysRetryAfterTenTimesAtMost) {
  FakeReply busy = ErrorReply(429);
  busy.retry_after_seconds = 3;
  server_->On("", busy);
  Client client = Make();
  EXPECT_EQ(Delete(client).code(), 429);
  EXPECT_EQ(server_->Seen().size(), 11);
  EXPECT_EQ(clock_.elapsed(), 30s);
}

TEST_F(ClientTest, WaitsAMinuteAtMostForRetryAfter) {
  FakeReply busy = ErrorReply(429);
  busy.retry_after_seconds = INT32_MAX;
  server_->Once("", busy);
  server_->On("", FakeReply{});
  Client client = Make();
  EXPECT_TRUE(Delete(client).ok());
  EXPECT_EQ(clock_.elapsed(), 1min);
}

TEST_F(ClientTest, NeverResendsAWriteThatMayHaveTakenEffect) {
  for (const FakeReply& reply :
       {FakeReply{.code = 0, .ending = {Fault::kBroken, "reset"}}, ErrorReply(500)}) {
    server_->On("", reply);
    const size_t before = server_->Seen().size();
    Client client = Make();
    EXPECT_FALSE(Delete(client).ok());
    EXPECT_EQ(server_->Seen().size(), before + 1);
  }
}

TEST_F(ClientTest, RepeatsOnlyAReadAfterA5xxWithRetryAfter) {
  for (const int code : {500, 503, 504}) {
    FakeReply failure = ErrorReply(code);
    failure.retry_after_seconds = 1;
    server_->On("", failure);
    for (const std::string_view method : {"GET", "POST", "PUT", "PATCH", "DELETE"}) {
      const size_t before = server_->Seen().size();
      EXPECT_EQ(Make().rest().Call({.method = method, .path = "/"}, {}).status().code(), code);
      EXPECT_EQ(server_->Seen().size() - before, method == "GET" ? 11 : 1) << method;
    }
  }
}

TEST_F(ClientTest, LimitsTheRate) {
  server_->On("", FakeReply{.body = kPod});
  Client client = Make({.qps = 4, .burst = 2});
  for (int i = 0; i < 6; ++i) EXPECT_TRUE(Get(client).ok());
  EXPECT_EQ(clock_.elapsed(), 1s);
}

TEST_F(ClientTest, ANameCannotLeaveItsPlaceInThePath) {
  Client client = Make();
  for (const api::ObjectKey& key : std::vector<api::ObjectKey>{
           {"n", ""}, {"n", ".."}, {"n", "a/status"}, {"..", "a"}, {"", "a"}}) {
    EXPECT_EQ(client.Delete(api::Pod::kResource, key, {}, {}).fault(), Fault::kInvalid) << key;
  }
  EXPECT_EQ(client.DeleteCollection(api::Pod::kResource, "", {}, {}).fault(), Fault::kInvalid);
  EXPECT_TRUE(server_->Seen().empty());
  EXPECT_FALSE(client.Get<api::Pod>({"n", "a?watch=1"}, {}));
  EXPECT_EQ(server_->Seen().back().line, "GET /api/v1/namespaces/n/pods/a%3Fwatch%3D1");
}

TEST_F(ClientTest, AReplyThatIsNotTheObjectIsAnError) {
  for (const char* body : {R"({"metadata":{"name":"b","uid":"u"}})", R"({"metadata":{"name":"a"}})",
                           R"({"kind":"Status"})"}) {
    server_->On("", FakeReply{.body = body});
    Client client = Make();
    EXPECT_EQ(Get(client).fault(), Fault::kMalformed) << body;
  }
}

TEST_F(ClientTest, TheGateStopsWritesButNotReads) {
  server_->On("", FakeReply{.body = kPod});
  bool leading = true;
  WriteGate gate([&] { return leading; });
  Client client = Make({.gate = &gate});
  EXPECT_TRUE(Delete(client).ok());
  EXPECT_EQ(server_->Writes()[0].body,
            R"({"kind":"DeleteOptions","apiVersion":"v1","preconditions":{"uid":"u"}})");
  leading = false;
  EXPECT_EQ(Delete(client).fault(), Fault::kCancelled);
  EXPECT_TRUE(Get(client).ok());
  leading = true;
  EXPECT_TRUE(gate.CloseAndDrain(clock_, 0s));
  EXPECT_EQ(Delete(client).fault(), Fault::kCancelled);
  EXPECT_EQ(server_->Writes().size(), 1);
}

TEST_F(ClientTest, DrainingFailsWhileAWriteIsUnanswered) {
  WriteGate gate([] { return true; });
  ASSERT_TRUE(gate.Enter().ok());
  EXPECT_FALSE(gate.CloseAndDrain(clock_, 0s));
  gate.Leave(true, clock_.Now());
  EXPECT_TRUE(gate.CloseAndDrain(clock_, 0s));
}

TEST_F(ClientTest, DrainingFailsSoonAfterAWriteWhoseOutcomeIsUnknown) {
  for (const FakeReply& reply :
       {FakeReply{.code = 0, .ending = {Fault::kBroken, "reset"}}, ErrorReply(504)}) {
    server_->On("", reply);
    WriteGate gate([] { return true; });
    Client client = Make({.gate = &gate});
    EXPECT_FALSE(Delete(client).ok());
    clock_.Step(1s);
    EXPECT_FALSE(gate.CloseAndDrain(clock_, 2s));
    clock_.Step(2s);
    EXPECT_TRUE(gate.CloseAndDrain(clock_, 2s));
  }
}

TEST_F(ClientTest, ACancelledRequestReturnsItsToken) {
  server_->On("", FakeReply{.body = kPod});
  Client client = Make({.qps = 1, .burst = 1});
  std::stop_source stop;
  stop.request_stop();
  EXPECT_FALSE(client.Get<api::Pod>({"n", "a"}, stop.get_token()));
  EXPECT_TRUE(Get(client).ok());
  EXPECT_EQ(clock_.elapsed(), 0s);
}

TEST_F(ClientTest, ADryRunCountsEachWriteOnceAndSendsNone) {
  DryRun dry_run(metrics_);
  Client client = Make({.dry_run = &dry_run, .controller = "c"});
  EXPECT_TRUE(Delete(client).ok() && Delete(client).ok());
  EXPECT_EQ(client.SendPatch<api::Pod>({"n", "a"}, {.body = Json::Object()}, {}), nullptr);
  EXPECT_TRUE(server_->Seen().empty());
  EXPECT_TRUE(metrics_.Render().contains(
      R"(skiff_dry_run_writes_total{controller="c",resource="pods",verb="delete"} 1)"));
}

// Real HTTP, on loopback.
class TransportTest : public testing::Test {
 protected:
  void SetUp() override {
    server_.set_keep_alive_timeout(1);
    server_.Get("/port", [](const httplib::Request& request, httplib::Response& reply) {
      reply.set_content(
          StrCat(request.remote_port, ' ', request.get_header_value("Impersonate-User")),
          "text/plain");
    });
    server_.Get("/stall", [this](const httplib::Request&, httplib::Response& reply) {
      reply.set_chunked_content_provider("text/plain", [this](size_t, httplib::DataSink& sink) {
        sink.write("begun", 5);
        return !fakes::Eventually([this] { return ending_.load(); });
      });
    });
    server_.Get("/short", [](const httplib::Request&, httplib::Response& reply) {
      reply.set_content_provider(10, "text/plain", [](size_t, size_t, httplib::DataSink& sink) {
        return !sink.write("half", 4);
      });
    });
    server_.Get("/long", [](const httplib::Request&, httplib::Response& reply) {
      reply.set_content(std::string(kLongReply, 'x'), "text/plain");
    });
    server_.Post("/moved", [](const httplib::Request& request, httplib::Response& reply) {
      reply.set_redirect(request.body, 307);
    });
    server_.Post("/echo", [](const httplib::Request& request, httplib::Response& reply) {
      reply.set_content(request.body, "text/plain");
    });
    const int port = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();
    transport_ = MakeHttpTransport({.server = {.tls = false, .host = "127.0.0.1", .port = port},
                                    .impersonation = {{"Impersonate-User", "someone"}}})
                     .value();
  }

  void TearDown() override {
    ending_ = true;
    transport_.reset();
    server_.stop();
  }

  Result<std::string> Fetch(const HttpRequest& request, bool stop_at_data = false) {
    std::string body;
    std::stop_source stop;
    const auto on_data = [&](std::string_view data) {
      body += data;
      if (stop_at_data) stop.request_stop();
      return Status();
    };
    const Status status = transport_->Exchange(
        request, {.on_head = [](const ReplyHead&) { return Status(); }, .on_data = on_data},
        stop.get_token());
    if (!status.ok()) return status;
    return body;
  }

  static constexpr size_t kLongReply = 5'000'000;

  std::atomic<bool> ending_ = false;
  httplib::Server server_;
  std::shared_ptr<Transport> transport_;
  std::jthread thread_;
};

TEST_F(TransportTest, SendsNoIdentityWithoutTls) {
  EXPECT_TRUE(Fetch({.method = "GET", .path = "/port", .timeout = 30s}).value().ends_with(' '));
}

TEST_F(TransportTest, AStreamEndsAtItsDeadlineOrWhenStopped) {
  EXPECT_EQ(Fetch({.method = "GET", .path = "/stall", .timeout = 1s}).status().fault(),
            Fault::kTimeout);
  EXPECT_EQ(Fetch({.method = "GET", .path = "/stall", .timeout = 1h}, true).status().fault(),
            Fault::kCancelled);
}

TEST_F(TransportTest, LingeringLosesNothing) {
  const Result<std::string> body =
      Fetch({.method = "GET", .path = "/port", .timeout = 30s, .linger = 10ms});
  EXPECT_TRUE(ParseNumber<int>(Trim(body.value())));
}

TEST_F(TransportTest, AReplyThatIsCutShortIsAnError) {
  EXPECT_EQ(Fetch({.method = "GET", .path = "/short", .timeout = 30s}).status().fault(),
            Fault::kBroken);
}

TEST_F(TransportTest, ARefusalBeforeSendingIsTheResult) {
  const Result<std::string> body =
      Fetch({.method = "GET", .path = "/port", .timeout = 30s, .before_send = [] {
               return Failed("no");
             }});
  EXPECT_EQ(body.status().message(), "no");
}

TEST_F(TransportTest, ASlowReaderLosesNothingAndDelaysNobody) {
  const auto slow =
      transport_->Open({.method = "GET", .path = "/long", .timeout = 30s}, [] {}, {}).value();
  EXPECT_EQ(Fetch({.method = "GET", .path = "/long", .timeout = 30s}).value().size(), kLongReply);
  size_t received = 0;
  const ReplyHandler count{.on_head = [](const ReplyHead&) { return Status(); },
                           .on_data =
                               [&](std::string_view data) {
                                 received += data.size();
                                 return Status();
                               }};
  EXPECT_TRUE(fakes::Eventually([&] { return slow->Drain(count).has_value(); }));
  EXPECT_EQ(received, kLongReply);
}

TEST_F(TransportTest, FollowsARedirectOnlyOnItsOwnServerAndAsksAgainBeforeSending) {
  int asked = 0;
  const auto move_to = [&](std::string_view url) {
    return Fetch(
        {.method = "POST", .path = "/moved", .body = url, .timeout = 30s, .before_send = [&] {
           ++asked;
           return Status();
         }});
  };
  EXPECT_EQ(move_to("/echo").value(), "/echo");
  EXPECT_EQ(asked, 2);
  EXPECT_TRUE(move_to("http://127.0.0.2:1/echo").status().message().contains("is not followed"));
  EXPECT_EQ(move_to("/moved").status().message(), "more redirects than the limit of 10");
}

TEST(HandshakeTurns, StalledOnesHoldUpTheNextOnlyBriefly) {
  fakes::FakeClock clock;
  HandshakeTurns turns(clock);
  std::atomic<int> stalled = 0;
  std::vector<std::jthread> threads;
  threads.reserve(HandshakeTurns::kAtOnce);
  for (int i = 0; i < HandshakeTurns::kAtOnce; ++i) {
    threads.emplace_back([&](const std::stop_token& stop) {
      turns.Run({}, [&] {
        ++stalled;
        WaitForStop(stop);
      });
    });
  }
  ASSERT_TRUE(fakes::Eventually([&] { return stalled == HandshakeTurns::kAtOnce; }));

  std::atomic<bool> ran = false;
  const std::jthread next([&](const std::stop_token& stop) {
    turns.Run(stop, [&] {
      EXPECT_GE(clock.elapsed(), HandshakeTurns::kPatience);
      ran = true;
    });
  });
  EXPECT_TRUE(fakes::Eventually([&] {
    clock.Step(50ms);
    return ran.load();
  }));
}

}  // namespace
}  // namespace skiff::client
