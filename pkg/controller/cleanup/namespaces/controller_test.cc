#include "pkg/controller/cleanup/namespaces/controller.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "pkg/base/json_reader.h"
#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::namespaces {
namespace {

using fakes::ErrorReply;
using fakes::FakeReply;
using fakes::ListReply;
using fakes::SeenRequest;
using Lines = std::vector<std::string>;

const std::string kShop = "/api/v1/namespaces/shop";
constexpr std::string_view kDeleted = R"("deletionTimestamp":"2030-01-01T00:00:00Z",)";

std::string Shop(std::string_view uid = "1", std::string_view deleted = kDeleted,
                 std::string_view finalizers = R"("kubernetes")",
                 std::string_view status = R"("phase":"Terminating")") {
  return StrCat(R"({"metadata":{)", deleted, R"("name":"shop","resourceVersion":"7","uid":")", uid,
                R"("},"spec":{"finalizers":[)", finalizers, R"(]},"status":{)", status, "}}");
}

std::string Content(std::string_view name, std::string_view more_metadata = "") {
  return StrCat(R"({"metadata":{)", more_metadata, R"("namespace":"shop","name":")", name,
                R"(","uid":"uid-)", name, R"("},"spec":{"terminationGracePeriodSeconds":30}})");
}

class NamespaceControllerTest : public testing::Test {
 protected:
  NamespaceControllerTest() {
    server.On("GET /api", {.body = R"({"versions":["v1"]})"});
    server.On("GET /apis", {.body = R"({"groups":[]})"});
    Serve(R"("list","delete","deletecollection")");
  }
  ~NamespaceControllerTest() override { world.informers.Stop(); }

  // Pods and, with these verbs, Secrets. The namespace is deleted and empty.
  void Serve(std::string_view verbs) {
    server.On("GET /api/v1",
              {.body = StrCat(R"({"resources":[{"name":"secrets","kind":"Secret",)",
                              R"("namespaced":true,"verbs":[)", verbs,
                              R"(]},{"name":"pods","kind":"Pod","namespaced":true,)",
                              R"("verbs":["list","delete","deletecollection"]}]})")});
    server.On("GET /api/v1/namespaces", ListReply({}));
    server.On("GET " + kShop, {.body = Shop()});
    server.On("GET " + kShop + "/", ListReply({}));
    server.On("DELETE ", {.body = R"({"kind":"Status","status":"Success"})"});
    server.On("PUT ", [](const SeenRequest& request) { return FakeReply{.body = request.body}; });
  }

  // The next `times` lists show these items.
  void Holds(const std::string& plural, const Lines& items, int times = 1) {
    for (int i = 0; i < times; ++i)
      server.Once(StrCat("GET ", kShop, '/', plural), ListReply(items));
  }

  // Answers the next reads of the namespace in turn, the last one for good.
  void NamespaceReads(std::vector<FakeReply> replies) {
    auto next = std::make_shared<std::atomic<size_t>>(0);
    server.On("GET " + kShop, [replies = std::move(replies), next](const SeenRequest&) {
      return replies[std::min((*next)++, replies.size() - 1)];
    });
    server.On("GET " + kShop + "/", ListReply({}));
  }

  std::string Pass() { return Pass(controller); }
  static std::string Pass(NamespaceController& by) {
    const workqueue::Outcome outcome = by.Reconcile({.name = "shop"}, {});
    if (const auto* later = std::get_if<workqueue::Revisit>(&outcome)) {
      return FormatDuration(later->delay);
    }
    return std::holds_alternative<workqueue::Retry>(outcome) ? "retry" : "settled";
  }

  // As "VERB what", where `what` follows the namespace's path.
  Lines Writes() const {
    Lines lines;
    for (const SeenRequest& write : server.Writes()) {
      std::string line = write.line.substr(0, write.line.find('?'));
      lines.push_back(line.erase(line.find(kShop), kShop.size() + 1));
    }
    return lines;
  }

  std::string LastReport() const { return server.Seen("PUT " + kShop + "/status").back().body; }

  fakes::FakeWorld world;
  fakes::FakeTransport& server = *world.server;
  NamespaceController controller{world.context};
};

TEST_F(NamespaceControllerTest, DeletesPodsThenTheRestThenFinalizes) {
  Holds("pods", {Content("web")});
  Holds("secrets", {Content("key")});
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Writes(), (Lines{"DELETE pods", "DELETE secrets", "PUT status", "PUT finalize"}));
  EXPECT_TRUE(server.Writes().front().body.contains(R"("propagationPolicy":"Background")"));
  for (const SeenRequest& deletion : server.Seen("DELETE ")) {
    EXPECT_TRUE(deletion.line.ends_with("?resourceVersion=1&resourceVersionMatch=Exact"));
    EXPECT_FALSE(deletion.body.contains("preconditions"));
  }
  EXPECT_FALSE(server.Writes().back().body.contains("kubernetes"));
  EXPECT_EQ(server.Seen("GET " + kShop + "/secrets").size(), 2);
}

TEST_F(NamespaceControllerTest, LeavesAloneWhatIsNotItsToEmpty) {
  Holds("pods", {Content("web")});
  for (const auto& [reply, outcome] : std::vector<std::pair<FakeReply, std::string>>{
           {{.body = Shop("1", "")}, "settled"},
           {{.body = Shop("1", kDeleted, "")}, "settled"},
           {ErrorReply(404, "shop"), "settled"},
           {ErrorReply(404), "retry"},
           {{.body = "{"}, "retry"}}) {
    NamespaceReads({reply});
    EXPECT_EQ(Pass(), outcome) << reply.body;
  }
  EXPECT_EQ(Writes(), Lines());
}

TEST_F(NamespaceControllerTest, SetsThePhaseFirst) {
  NamespaceReads({{.body = Shop("1", kDeleted, "", R"("phase":"Active")")}});
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Writes(), Lines{"PUT status"});
  EXPECT_TRUE(LastReport().contains(R"("phase":"Terminating")"));
}

TEST_F(NamespaceControllerTest, RemainingPodsHoldEverythingElse) {
  Holds("pods", {Content("web")}, 2);
  Holds("secrets", {Content("key")});
  EXPECT_EQ(Pass(), "16s");
  EXPECT_EQ(Writes(), (Lines{"DELETE pods", "PUT status"}));
  EXPECT_TRUE(LastReport().contains("pods. has 1 resource instances"));
}

TEST_F(NamespaceControllerTest, SoDoesAnyErrorOnPods) {
  Holds("secrets", {Content("key")});
  for (const int code : {403, 404, 405, 500}) {
    server.Once("GET " + kShop + "/pods", ErrorReply(code));
    EXPECT_EQ(Pass(), "retry") << code;
  }
  Holds("pods", {Content("web")});
  Holds("pods", {Content("web")});
  server.On("DELETE " + kShop + "/pods", ErrorReply(500));
  EXPECT_EQ(Pass(), "retry");
  EXPECT_TRUE(LastReport().contains("1 remaining: scripted error"));
  EXPECT_TRUE(LastReport().contains("pods. has 1 resource instances"));
  EXPECT_TRUE(server.Seen("GET " + kShop + "/secrets").empty());
}

TEST_F(NamespaceControllerTest, RetriesOnlyWhatFailedUntilThatEndsOrAMinuteHasPassed) {
  server.On("GET /api/v1",
            {.body = R"({"resources":[{"name":"secrets","kind":"Secret","namespaced":true,)"
                     R"("verbs":["list","delete"]},{"name":"configmaps","kind":"ConfigMap",)"
                     R"("namespaced":true,"verbs":["list","delete"]}]})"});
  NamespaceReads({{.body = Shop()}});
  server.On("GET " + kShop + "/secrets", ErrorReply(403, "Forbidden"));
  const auto looks_elsewhere = [&] { return server.Seen("GET " + kShop + "/configmaps").size(); };
  EXPECT_EQ(Pass(), "retry");
  EXPECT_EQ(Pass(), "retry");
  EXPECT_EQ(looks_elsewhere(), 1U);
  world.clock.Step(1min);
  EXPECT_EQ(Pass(), "retry");
  EXPECT_EQ(looks_elsewhere(), 2U);

  server.On("GET " + kShop + "/secrets", ListReply({}));
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(looks_elsewhere(), 3U) << "only a whole pass proves it empty";
}

TEST_F(NamespaceControllerTest, DoesNotFinalizeWithoutProof) {
  const std::string list = "GET " + kShop + "/secrets";
  for (const FakeReply& reply :
       {ErrorReply(500), FakeReply{.body = R"({"items":[)"}, ListReply({Content("key")})}) {
    Holds("secrets", {Content("key")});
    server.Once(list, reply);
    EXPECT_EQ(Pass(), "retry") << reply.body;
  }
  server.On("GET /apis", {.body = R"({"groups":[{"name":"a","versions":[{"version":"v1"}]}]})"});
  server.On("GET /apis/a/v1", ErrorReply(503));
  EXPECT_EQ(Pass(), "retry");
  EXPECT_TRUE(server.Seen("PUT " + kShop + "/finalize").empty());
}

TEST_F(NamespaceControllerTest, DeletesWhatItCannotListButDoesNotFinalize) {
  server.On("GET " + kShop + "/secrets", ErrorReply(403));
  EXPECT_EQ(Pass(), "retry");
  EXPECT_EQ(Writes(), (Lines{"DELETE secrets", "PUT status"}));
}

TEST_F(NamespaceControllerTest, ANotFoundProvesAListEmptyOnlyIfItNamesTheNamespace) {
  server.On("GET " + kShop + "/secrets", ErrorReply(404));
  EXPECT_EQ(Pass(), "retry");
  Serve(R"("delete","deletecollection")");
  server.On("DELETE ", ErrorReply(404));
  EXPECT_EQ(Pass(), "retry");
  EXPECT_TRUE(server.Seen("PUT " + kShop + "/finalize").empty());

  Serve(R"("list","delete")");
  server.On("GET " + kShop + "/secrets", ErrorReply(404, "shop"));
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Writes().back(), "PUT finalize");
}

TEST_F(NamespaceControllerTest, ADeadApiHoldsUnlessItWasLastSeenWithNothingToDelete) {
  const FakeReply listed{.body = R"({"groups":[{"name":"a","versions":[{"version":"v1"}]}]})"};
  const auto offer = [&](std::string_view verb) {
    server.On("GET /apis/a/v1",
              {.body = StrCat(R"({"resources":[{"name":"as","kind":"A",)",
                              R"("namespaced":true,"verbs":[")", verb, R"("]}]})")});
    ASSERT_TRUE(controller.LookAtApis({}).ok());
    server.On("GET /apis/a/v1", ErrorReply(503));
  };
  server.On("GET /apis", listed);
  offer("get");
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Pass(), "settled");
  offer("delete");
  EXPECT_EQ(Pass(), "retry");

  offer("get");
  server.On("GET /apis", {.body = R"({"groups":[]})"});
  ASSERT_TRUE(controller.LookAtApis({}).ok());
  server.On("GET /apis", listed);
  server.On("GET /apis/a/v1", ErrorReply(503));
  EXPECT_EQ(Pass(), "retry");
}

TEST_F(NamespaceControllerTest, AnObjectThatMayNotBeDeletedStopsNoOther) {
  Holds("secrets", {Content("a"), Content("b")}, 2);
  server.Once("DELETE " + kShop + "/secrets", ErrorReply(403));
  server.Once("DELETE " + kShop + "/secrets/a", ErrorReply(403));
  EXPECT_EQ(Pass(), "retry");
  EXPECT_EQ(Writes(),
            (Lines{"DELETE secrets", "DELETE secrets/a", "DELETE secrets/b", "PUT status"}));
}

TEST_F(NamespaceControllerTest, DoesNotDeleteAgainWhatOnlyAFinalizerHolds) {
  Holds("secrets", {Content("key", StrCat(kDeleted, R"("finalizers":["hold"],)"))});
  EXPECT_EQ(Pass(), "8s");
  EXPECT_EQ(Writes(), Lines{"PUT status"});
}

TEST_F(NamespaceControllerTest, FallsBackToOneObjectAtATime) {
  for (const FakeReply& refusal :
       {ErrorReply(400), ErrorReply(404), ErrorReply(405), ErrorReply(410), ErrorReply(422),
        ErrorReply(403), ErrorReply(500), ErrorReply(504),
        FakeReply{.code = 0, .ending = {Fault::kTimeout, "late"}}}) {
    Holds("secrets", {Content("a"), Content("b")}, 2);
    server.Once("DELETE " + kShop + "/secrets", refusal);
    server.Once("DELETE " + kShop + "/secrets/a", ErrorReply(404, "a"));
    EXPECT_EQ(Pass(), "settled") << refusal.code;
  }
  const std::vector<SeenRequest> deletes = server.Seen("DELETE " + kShop + "/secrets/b");
  ASSERT_EQ(deletes.size(), 9);
  EXPECT_EQ((*JsonDocument::Parse(deletes[0].body))["preconditions"]["uid"].String(), "uid-b");
}

TEST_F(NamespaceControllerTest, UsesOnlyTheVerbsThatAResourceHas) {
  Serve(R"("list","delete")");
  Holds("secrets", {Content("key")}, 2);
  EXPECT_EQ(Pass(), "settled");
  Serve(R"("delete","deletecollection")");
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Writes(), (Lines{"DELETE secrets/key", "PUT status", "PUT finalize", "DELETE secrets",
                             "PUT status", "PUT finalize"}));
  EXPECT_EQ(server.Seen("GET " + kShop + "/secrets").size(), 3);
}

TEST_F(NamespaceControllerTest, SparesTheContentOfANamesake) {
  for (const std::string_view verbs :
       {R"("list","delete","deletecollection")", R"("list","delete")"}) {
    for (const FakeReply& later : {FakeReply{.body = Shop("2", "")}, FakeReply{.body = Shop("2")},
                                   ErrorReply(404, "shop")}) {
      Serve(verbs);
      NamespaceReads({{.body = Shop()}, later});
      server.On("GET " + kShop + "/secrets", ListReply({Content("key")}));
      EXPECT_EQ(Pass(), "settled");
    }
  }
  EXPECT_EQ(Writes(), Lines());
}

TEST_F(NamespaceControllerTest, EndsASweepWhenTheWatchShowsTheNamespaceGone) {
  server.Once("GET /api/v1/namespaces?", ListReply({Shop()}));
  world.StartInformers();
  server.On("GET " + kShop + "/pods", [&](const SeenRequest&) {
    server.SendEvent("/api/v1/namespaces", "DELETED", Shop());
    return ListReply({Content("web")});
  });
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Writes(), Lines());
}

TEST_F(NamespaceControllerTest, RepeatsAConflictingFinalizeOnTheFreshObject) {
  NamespaceReads({{.body = Shop()}, {.body = Shop("1", kDeleted, R"("kubernetes","new")")}});
  server.Once("PUT " + kShop + "/status", ErrorReply(500));
  server.Once("PUT " + kShop + "/finalize", ErrorReply(409));
  EXPECT_EQ(Pass(), "settled");
  EXPECT_EQ(Writes(), (Lines{"PUT status", "PUT finalize", "PUT finalize"}));
  EXPECT_TRUE(server.Writes().back().body.contains(R"("finalizers":["new"])"));
}

TEST_F(NamespaceControllerTest, DoesNotFinalizeANamesake) {
  NamespaceReads({{.body = Shop()}, {.body = Shop("2")}});
  server.Once("PUT " + kShop + "/finalize", ErrorReply(409));
  EXPECT_EQ(Pass(), "retry");
  EXPECT_EQ(Writes(), (Lines{"PUT status", "PUT finalize"}));
}

TEST_F(NamespaceControllerTest, ADryRunGoesThroughAllStepsAndSettles) {
  client::DryRun dry_run(world.metrics);
  client::Client client(world.server, {.qps = -1, .dry_run = &dry_run}, world.clock, world.metrics);
  NamespaceController dry = [&] {
    Context context{.settings = world.settings,
                    .clock = world.clock,
                    .metrics = world.metrics,
                    .informers = world.informers,
                    .events = world.events,
                    .client = client,
                    .reader = client,
                    .discovery = client};
    return NamespaceController(context);
  }();
  NamespaceReads({{.body = Shop("1", kDeleted, R"("kubernetes")", R"("phase":"Active")")}});
  server.On("GET " + kShop + "/", ListReply({Content("any")}));
  EXPECT_EQ(Pass(dry), "settled");
  EXPECT_EQ(server.Seen("GET " + kShop + "/secrets").size(), 1);
  EXPECT_EQ(Writes(), Lines());
}

TEST_F(NamespaceControllerTest, QueuesADeletedNamespaceAfterTheDelay) {
  world.StartInformers();
  controller.queue().Open();
  server.SendEvent("/api/v1/namespaces", "ADDED", Shop("1", ""));
  world.clock.Step(1h);
  server.SendEvent("/api/v1/namespaces", "MODIFIED", Shop());
  world.clock.Step(4s);
  EXPECT_EQ(controller.queue().Depth(), 0);
  world.clock.Step(1s);
  EXPECT_EQ(controller.queue().Depth(), 1);
}

TEST_F(NamespaceControllerTest, OffersCachedNamespacesAtTheStartAndEachPeriod) {
  server.Once("GET /api/v1/namespaces?", ListReply({Shop()}));
  world.StartInformers();
  const std::jthread running([&](const std::stop_token& stop) { controller.Run(stop); });
  EXPECT_TRUE(fakes::Eventually([&] {
    world.clock.Step(10s);
    return server.Seen("PUT " + kShop + "/finalize").size() >= 2;
  }));
}

}  // namespace
}  // namespace skiff::controller::namespaces
