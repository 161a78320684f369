#include <gtest/gtest.h>

#include "pkg/api/api_service.h"
#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/garbagecollector/deleter.h"
#include "pkg/controller/cleanup/garbagecollector/orphaner.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::garbagecollector {
namespace {

using fakes::ErrorReply;
using fakes::FakeReply;
using fakes::ListReply;

enum class Decision : std::uint8_t { kForget, kAddRateLimited };
using enum Decision;

// All objects are ConfigMaps in the namespace `shop`, and their UID is their name.
constexpr std::string_view kPath = "/api/v1/namespaces/shop/configmaps";
constexpr std::string_view kWidgets = "/apis/x.test/v1/widgets";
constexpr std::string_view kShopWidgets = "/apis/x.test/v1/namespaces/shop/widgets";

std::string Line(std::string_view verb, std::string_view name) {
  return StrCat(verb, ' ', kPath, '/', name);
}

Json Ref(std::string_view name, std::string_view kind = "ConfigMap") {
  return Json::Object({{"apiVersion", kind == "Widget" ? "x.test/v1" : "v1"},
                       {"kind", kind},
                       {"name", name},
                       {"uid", name},
                       {"blockOwnerDeletion", true}});
}

struct Spec {
  std::string_view name;
  std::vector<Json> owners;
  std::vector<std::string_view> finalizers;  // With any, the object is terminating.
  std::string_view version = "1";
  std::string_view uid;
  std::string_view ns = "shop";
};

std::string Text(const Spec& spec) {
  Json meta = Json::Object({{"name", spec.name},
                            {"namespace", spec.ns},
                            {"uid", spec.uid.empty() ? spec.name : spec.uid},
                            {"resourceVersion", spec.version},
                            {"ownerReferences", Json::ArrayOf(spec.owners)},
                            {"finalizers", Json::ArrayOf(spec.finalizers)}});
  if (!spec.finalizers.empty()) meta.Set("deletionTimestamp", "2030-01-01T00:00:00Z");
  return Json::Object({{"metadata", meta}}).text();
}

FakeReply Reply(const Spec& spec) { return {.body = Text(spec)}; }

std::string CoreApiService(std::string_view version) {
  const Json labels = Json::Object({{"kube-aggregator.kubernetes.io/automanaged", "onstart"}});
  const Json meta =
      Json::Object({{"name", "v1."}, {"resourceVersion", version}, {"labels", labels}});
  return Json::Object({{"metadata", meta}}).text();
}

Json Group(std::string_view name, std::string_view plural, std::string_view kind,
           std::string_view version = "v1", std::string_view freshness = "Current",
           const std::vector<std::string_view>& verbs = {"get", "list", "watch", "delete"}) {
  const Json resource = Json::Object({{"resource", plural},
                                      {"responseKind", Json::Object({{"kind", kind}})},
                                      {"scope", "Namespaced"},
                                      {"verbs", Json::ArrayOf(verbs)}});
  const Json served = Json::Object(
      {{"version", version}, {"freshness", freshness}, {"resources", Json::Array({resource})}});
  return Json::Object(
      {{"metadata", Json::Object({{"name", name}})}, {"versions", Json::Array({served})}});
}

FakeReply Groups(const std::vector<Json>& groups) {
  return {.body = Json::Object({{"items", Json::ArrayOf(groups)}}).text(),
          .content_type = "application/json;as=APIGroupDiscoveryList"};
}

class Collector : public testing::Test {
 protected:
  Collector() {
    server_.On("GET /api", [this](const fakes::SeenRequest& request) {
      if (request.line == "GET /api") return Groups({Group("", "configmaps", "ConfigMap")});
      return request.line == "GET /apis" ? Groups(groups_) : ErrorReply(500);
    });
    server_.On("GET /apis/apiextensions.k8s.io", ListReply({}));
    server_.On("GET /apis/apiregistration.k8s.io", ListReply({CoreApiService("1")}));
    server_.On(StrCat("GET ", kPath, '?'), ListReply({}));
    server_.On("DELETE ", FakeReply{});
    server_.On("PATCH ", Reply({.name = "patched"}));
    to_delete_.Open();
    to_orphan_.Open();
  }
  ~Collector() override { world_.informers.Stop(); }

  void Start(const std::vector<Spec>& objects) {
    std::vector<std::string> items;
    for (const Spec& object : objects) {
      items.push_back(Text(object));
      server_.On(Line("GET", object.name), Reply(object));
    }
    server_.On("GET /api/v1/configmaps", ListReply(items));
    watches_.discovery().Step({});
    AwaitSync("configmaps");
    // Each informer watches only once its first list is delivered.
    ASSERT_TRUE(fakes::Eventually([&] { return server_.Seen("WATCH /apis/api").size() == 2; }));
    watches_.discovery().Step({});
    graph_.Activate();
  }

  void AwaitSync(std::string_view plural) {
    for (const auto& watch : watches_.Served()) {
      if (watch->resource.plural != plural) continue;
      ASSERT_TRUE(fakes::Eventually([&] { return watch->HasSynced(); }));
    }
  }

  void Pass(Duration duration) {
    world_.clock.Step(duration);
    worker_clock_.Step(duration);
    watches_.discovery().Step({});
  }

  // Starts with a widget that `owner` owns, and has discovery omit widgets while their watch ends.
  void LoseSightOfWidgetOwnedBy(const Spec& owner) {
    groups_ = {Group("x.test", "widgets", "Widget")};
    server_.On(StrCat("GET ", kWidgets), ListReply({Text(widget_)}));
    Start({owner});
    ASSERT_TRUE(
        fakes::Eventually([&] { return !server_.Seen(StrCat("WATCH ", kWidgets)).empty(); }));
    const auto informer = world_.informers.ForMetadata({.group = "x.test", .plural = "widgets"});
    groups_ = {};
    Pass(30s);
    server_.SendEvent(std::string(kWidgets), "ERROR", ErrorReply(410).body);
    ASSERT_TRUE(fakes::Eventually([&] { return informer->HasEnded(); }));
    Pass(1s);
  }

  void Absent(std::string_view name) { server_.On(Line("GET", name), ErrorReply(404, name)); }
  void Event(std::string_view type, const Spec& object) {
    server_.SendEvent("/api/v1/configmaps", type, Text(object));
  }

  // Runs the worker loop on a key that has failed once before.
  Decision Decide(const workqueue::Key& key, const workqueue::Reconciler& reconcile) {
    workqueue::WorkQueue queue = world_.context.MakeQueue({.name = "one_key"});
    queue.Open();
    queue.AddRateLimited(key);
    queue.Add(key);
    EXPECT_TRUE(workqueue::ProcessNext(queue, reconcile, {}));
    EXPECT_NE(queue.Failures(key), 1);
    return queue.Failures(key) == 0 ? kForget : kAddRateLimited;
  }
  Decision Examine(const Symbol& uid) { return Decide(ExamineKey(uid), deleting_); }
  Decision LookUp(const Symbol& uid) { return Decide(LookUpKey(uid), deleting_); }
  Decision Orphan(const Symbol& uid) {
    return Decide({.name = uid}, std::bind_front(&Orphaner::Reconcile, &orphaner_));
  }
  void DrainDeleteQueue() {
    while (to_delete_.Depth() > 0) workqueue::ProcessNext(to_delete_, deleting_, {});
  }

  // Those about single ConfigMaps, as in "GET owner, DELETE dependent".
  std::string Requests() const {
    std::vector<std::string> lines;
    for (const fakes::SeenRequest& request : server_.Seen()) {
      const size_t path = request.line.find(StrCat(kPath, '/'));
      if (path == std::string::npos) continue;
      lines.push_back(request.line.substr(0, path) + request.line.substr(path + kPath.size() + 1));
    }
    return Join(lines, ", ");
  }
  std::string LastBody() const { return server_.Writes().back().body; }
  size_t Lists() const { return server_.Seen(StrCat("GET ", kPath, '?')).size(); }
  bool CountsSyncErrors(int count) const {
    return world_.metrics.Render().contains(StrCat("resources_sync_error_total ", count, '\n'));
  }

  std::vector<Json> groups_;
  std::atomic<bool> answered_ = false;
  fakes::FakeWorld world_;
  fakes::FakeTransport& server_ = *world_.server;
  fakes::SelfSteppingClock worker_clock_;
  workqueue::WorkQueue to_delete_ = world_.context.MakeQueue({.name = "delete"});
  workqueue::WorkQueue to_orphan_ = world_.context.MakeQueue({.name = "orphan"});
  Graph graph_{{.examine = [this](const Symbol& uid) { to_delete_.Add(ExamineKey(uid)); },
                .look_up = [this](const Symbol& uid) { to_delete_.Add(LookUpKey(uid)); },
                .orphan = [this](const Symbol& uid) { to_orphan_.Add({.name = uid}); },
                .wrong_namespace = [](const ObjectIdentity&, const api::OwnerReference&) {}},
               world_.clock};
  Watches watches_{
      world_.context, {{.group = "ignored.test", .resource = "gadgets"}}, graph_, [] {}};
  Objects objects_{world_.client, worker_clock_, watches_, graph_};
  DependentSearch search_{world_.client, world_.clock, watches_, graph_};
  Deleter deleter_{graph_, watches_, objects_};
  Orphaner orphaner_{graph_, watches_, objects_, search_};
  workqueue::Reconciler deleting_ = std::bind_front(&Deleter::Reconcile, &deleter_);

  const Spec owner_{.name = "owner"};
  const Spec waiting_owner_{.name = "owner", .finalizers = {"foregroundDeletion"}};
  const Spec orphaning_owner_{.name = "owner", .finalizers = {"orphan"}};
  const Spec dependent_{.name = "dependent", .owners = {Ref("owner")}};
  const Spec widget_{.name = "widget", .owners = {Ref("owner")}};
};

TEST_F(Collector, BackgroundCascadeCostsOneRequestADependent) {
  Start({owner_, dependent_});
  EXPECT_EQ(to_delete_.Depth(), 0U);
  Event("DELETED", owner_);
  DrainDeleteQueue();
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_EQ(Requests(), "DELETE dependent");
  EXPECT_TRUE(LastBody().contains(
      R"({"uid":"dependent","resourceVersion":"1"},"propagationPolicy":"Background")"));
}

TEST_F(Collector, ResourceOfAnAggregatedServerKeepsTheRead) {
  server_.On("GET /apis/apiregistration.k8s.io", ListReply({R"({"metadata":{"name":"v1."}})"}));
  Start({owner_, dependent_});
  Event("DELETED", owner_);
  DrainDeleteQueue();
  EXPECT_EQ(Requests(), "GET dependent, DELETE dependent");
}

TEST_F(Collector, ForgetsWhatNeedsNoRequest) {
  Start({{.name = "terminating", .owners = {Ref("owner")}, .finalizers = {"hold"}}, owner_});
  EXPECT_EQ(LookUp("owner"), kForget);
  EXPECT_EQ(LookUp("unreferenced"), kForget);
  EXPECT_EQ(Examine("gone"), kForget);
  EXPECT_EQ(Examine("terminating"), kForget);
  EXPECT_EQ(Examine("owner"), kForget);
  EXPECT_EQ(Orphan("gone"), kForget);
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Requests(), "");
}

TEST_F(Collector, UnseenOwnerIsPolledUntilItIsReplaced) {
  Start({dependent_});
  server_.On(Line("GET", "owner"), Reply(owner_));
  EXPECT_EQ(LookUp("owner"), kAddRateLimited);
  EXPECT_EQ(Examine("dependent"), kForget);
  server_.On(Line("GET", "owner"), Reply({.name = "owner", .uid = "namesake"}));
  EXPECT_EQ(LookUp("owner"), kForget);
  DrainDeleteQueue();
  EXPECT_EQ(Requests(), "GET owner, GET owner, GET owner, DELETE dependent");
}

TEST_F(Collector, FailedLookUpProvesNothing) {
  Start({dependent_});
  server_.On(StrCat("GET ", kPath, '?'), ErrorReply(404));
  for (const int code : {403, 404, 429, 500}) {
    server_.On(Line("GET", "owner"), ErrorReply(code));
    EXPECT_EQ(LookUp("owner"), kAddRateLimited) << code;
    EXPECT_EQ(Examine("dependent"), kAddRateLimited) << code;
  }
  EXPECT_TRUE(server_.Writes().empty());
}

TEST_F(Collector, NamelessNotFoundIsNeverBelievedButAListIs) {
  Start({dependent_});
  server_.On(StrCat("GET ", kPath), FakeReply{.code = 404, .body = "404 page not found"});
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(LookUp("owner"), kAddRateLimited);
    Pass(20s);
  }
  server_.On(StrCat("GET ", kPath, '?'), ListReply({Text(owner_)}));
  EXPECT_EQ(LookUp("owner"), kAddRateLimited);
  EXPECT_FALSE(graph_.OpenClaims("owner").empty());
  server_.On(StrCat("GET ", kPath, '?'), ListReply({}));
  EXPECT_EQ(LookUp("owner"), kForget);
  EXPECT_TRUE(graph_.OpenClaims("owner").empty());
}

TEST_F(Collector, ExpiredProofIsRenewedOnceForAllDependents) {
  Start({owner_, dependent_, {.name = "second", .owners = {Ref("owner")}}});
  Event("DELETED", owner_);
  Absent("owner");
  world_.clock.Step(kProofLifetime + 1ms);
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_EQ(Examine("second"), kForget);
  EXPECT_EQ(Requests(), "GET owner, DELETE dependent, DELETE second");
}

TEST_F(Collector, OwnerThatIsBackKeepsItsDependentOnceTheProofHasExpired) {
  Start({owner_, dependent_});
  Event("DELETED", owner_);
  graph_.ExpireProofsOfAbsence();
  server_.Once(Line("GET", "owner"), ErrorReply(500));
  EXPECT_EQ(Examine("dependent"), kAddRateLimited);
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_EQ(Requests(), "GET owner, GET owner");
  EXPECT_FALSE(graph_.OpenClaims("owner").empty());
}

TEST_F(Collector, ThrottledWriteIsNotSentAgainOnAnExpiredProof) {
  Start({owner_, dependent_});
  Event("DELETED", owner_);
  server_.On("DELETE ", [this](const fakes::SeenRequest&) {
    world_.clock.Step(1500ms);
    FakeReply throttled = ErrorReply(429);
    throttled.retry_after_seconds = 0;
    return throttled;
  });
  client::Client retrying(world_.server, {.qps = -1}, worker_clock_, world_.metrics);
  Objects objects(retrying, worker_clock_, watches_, graph_);
  Deleter deleter(graph_, watches_, objects);
  EXPECT_EQ(Decide(ExamineKey("dependent"), std::bind_front(&Deleter::Reconcile, &deleter)),
            kAddRateLimited);
  EXPECT_EQ(Requests(), "DELETE dependent, DELETE dependent");
}

TEST_F(Collector, ProofThatExpiresDuringTheNextReadJustifiesNothing) {
  Start({{.name = "dependent", .owners = {Ref("first"), Ref("slow")}}});
  Absent("first");
  server_.On(Line("GET", "slow"), [this](const fakes::SeenRequest&) {
    world_.clock.Step(1min);
    return ErrorReply(404, "slow");
  });
  EXPECT_EQ(Examine("dependent"), kAddRateLimited);
  EXPECT_EQ(Requests(), "GET first, GET slow, PATCH dependent");
  EXPECT_TRUE(LastBody().contains(StrCat('[', Ref("first").text(), ']')));
}

TEST_F(Collector, OldProofAboutAKindStandsOnlyWhileDiscoveryLacksIt) {
  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On(StrCat("GET ", kWidgets), ListReply({Text({.name = "widget"})}));
  Start({{.name = "dependent", .owners = {Ref("widget", "Widget")}}});
  AwaitSync("widgets");
  server_.SendEvent(std::string(kWidgets), "DELETED", Text({.name = "widget"}));
  groups_ = {};
  Pass(30s);
  world_.clock.Step(10s);
  server_.Once("GET /apis", ErrorReply(503));
  EXPECT_EQ(Examine("dependent"), kAddRateLimited);
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_EQ(Requests(), "DELETE dependent");
}

TEST_F(Collector, KindInLowerCaseIsFollowedAtNoExtraCost) {
  Start({owner_, {.name = "dependent", .owners = {Ref("owner", "configmap")}}});
  EXPECT_EQ(to_delete_.Depth(), 0U);
  Event("DELETED", owner_);
  DrainDeleteQueue();
  EXPECT_EQ(Requests(), "DELETE dependent");
}

TEST_F(Collector, ObjectWithoutAVersionIsReadLiveAndWrittenByItsUid) {
  Start({orphaning_owner_, {.name = "dependent", .owners = {Ref("owner")}, .version = ""}});
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Requests(), "GET dependent, PATCH dependent, GET owner, PATCH owner");
  EXPECT_EQ(server_.Writes().front().body,
            R"({"metadata":{"uid":"dependent","ownerReferences":null}})");
}

TEST_F(Collector, InvalidReferenceIsForgotten) {
  Start({dependent_});
  const api::OwnerReference reference{
      .api_version = "v1", .kind = "ConfigMap", .name = "far", .uid = "far"};
  const api::ObjectMeta role{.name = "role", .uid = "role", .owners = {reference}};
  graph_.Observe(IdentityOf("v1", "Role", role), role, 1);
  EXPECT_EQ(LookUp("far"), kForget);

  Event("ADDED", {.name = "odd", .owners = {Ref("owner"), Ref("far")}, .ns = ""});
  EXPECT_EQ(Examine("odd"), kForget);
  EXPECT_EQ(Requests(), "");
}

TEST_F(Collector, UnknownKindProtectsUntilItsArrivalQueuesTheDependent) {
  Start({{.name = "dependent", .owners = {Ref("owner"), Ref("widget", "Widget")}}});
  Absent("owner");
  DrainDeleteQueue();
  EXPECT_EQ(LookUp("widget"), kAddRateLimited);
  EXPECT_EQ(Examine("dependent"), kAddRateLimited);
  EXPECT_EQ(std::get<workqueue::Retry>(deleting_(ExamineKey("dependent"), {})).max_delay, 1000s);
  EXPECT_TRUE(server_.Writes().empty());

  Pass(5s);
  DrainDeleteQueue();
  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On("GET /apis/x.test/v1/namespaces/shop/widgets/widget", ErrorReply(404, "widget"));
  server_.SendEvent("/apis/apiregistration.k8s.io/v1/apiservices", "MODIFIED", CoreApiService("2"));
  Pass(1s);
  DrainDeleteQueue();
  EXPECT_EQ(server_.Seen(Line("DELETE", "dependent")).size(), 1U);
}

TEST_F(Collector, FailedWritesBackOff) {
  Start({owner_, dependent_, {.name = "shared", .owners = {Ref("owner"), Ref("dependent")}}});
  Event("DELETED", owner_);
  for (const int code : {403, 404, 409, 500}) {
    server_.On("DELETE ", ErrorReply(code, "dependent"));
    server_.On("PATCH ", ErrorReply(code, "shared"));
    EXPECT_EQ(Examine("dependent"), kAddRateLimited) << code;
    EXPECT_EQ(Examine("shared"), kAddRateLimited) << code;
  }
  for (const fakes::SeenRequest& write : server_.Writes()) {
    EXPECT_TRUE(write.body.contains(R"("resourceVersion":"1")")) << write.body;
  }
}

TEST_F(Collector, ConflictIsJudgedAfresh) {
  Start({owner_, dependent_, {.name = "new"}});
  Event("DELETED", owner_);
  server_.Once("DELETE ", ErrorReply(409));
  server_.On(Line("GET", "dependent"),
             Reply({.name = "dependent", .owners = {Ref("owner"), Ref("new")}, .version = "2"}));
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_EQ(Requests(), "DELETE dependent, GET dependent, GET new, PATCH dependent");
  EXPECT_EQ(LastBody(), StrCat(R"({"metadata":{"uid":"dependent","resourceVersion":"2",)",
                               R"("ownerReferences":[)", Ref("new").text(), "]}}"));
}

TEST_F(Collector, ObjectThatIsAlreadyGoneLeavesTheGraph) {
  Start({owner_, dependent_});
  Event("DELETED", owner_);
  server_.On("DELETE ", ErrorReply(404, "dependent"));
  Absent("dependent");
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_TRUE(graph_.Find("dependent").empty());
}

TEST_F(Collector, PossibleCycleIsUnblockedAndDeletedAtThePatchedVersion) {
  Spec owner = waiting_owner_;
  owner.owners = {Ref("dependent")};
  Start({owner, dependent_});
  server_.On("PATCH ", Reply({.name = "dependent", .owners = {Ref("owner")}, .version = "2"}));
  EXPECT_EQ(Examine("dependent"), kForget);
  EXPECT_EQ(Requests(), "GET owner, PATCH dependent, DELETE dependent");
  EXPECT_TRUE(server_.Writes().front().body.contains(R"("blockOwnerDeletion":false)"));
  EXPECT_TRUE(LastBody().contains(R"("resourceVersion":"2"},"propagationPolicy":"Foreground")"));
}

TEST_F(Collector, WaitingOwnerGoesAfterItsLastBlocker) {
  const Spec owner{.name = "owner", .finalizers = {"a", "foregroundDeletion", "b"}};
  Start({owner, dependent_});
  EXPECT_EQ(Examine("owner"), kForget);
  EXPECT_EQ(Requests(), "");
  Event("DELETED", dependent_);
  server_.Once("PATCH ", ErrorReply(500));
  EXPECT_EQ(Examine("owner"), kAddRateLimited);
  server_.Once("PATCH ", ErrorReply(409));
  EXPECT_EQ(Examine("owner"), kForget);
  EXPECT_EQ(server_.Writes().size(), 3U);
  EXPECT_EQ(LastBody(),
            R"({"metadata":{"uid":"owner","resourceVersion":"1","finalizers":["a","b"]}})");
}

TEST_F(Collector, NamesakeKeepsItsFinalizer) {
  Start({waiting_owner_});
  Spec namesake = waiting_owner_;
  namesake.uid = "namesake";
  server_.On(Line("GET", "owner"), Reply(namesake));
  EXPECT_EQ(Examine("owner"), kForget);
  EXPECT_EQ(Requests(), "GET owner");
}

TEST_F(Collector, OnlyWorkThatNeedsTheWholeGraphWaitsForAnUnlistableResource) {
  groups_ = {Group("x.test", "widgets", "Widget")};
  Start({waiting_owner_,
         dependent_,
         {.name = "orphaning", .finalizers = {"orphan"}},
         {.name = "garbage", .owners = {Ref("absent")}}});
  Absent("absent");
  DrainDeleteQueue();
  EXPECT_EQ(Orphan("orphaning"), kForget);
  ASSERT_EQ(server_.Writes().size(), 1U);
  EXPECT_EQ(server_.Writes().front().line, Line("DELETE", "garbage"));

  Pass(30s);
  EXPECT_TRUE(CountsSyncErrors(1));
  DrainDeleteQueue();
  EXPECT_EQ(server_.Writes().back().line, Line("DELETE", "dependent"));
  EXPECT_EQ(Orphan("orphaning"), kForget);
  EXPECT_EQ(server_.Writes().back().line, Line("PATCH", "orphaning"));
}

TEST_F(Collector, OrphansWhatOnlyAListShows) {
  Start({orphaning_owner_, dependent_});
  const Spec unseen{.name = "unseen", .owners = {Ref("owner")}};
  server_.On(StrCat("GET ", kPath, '?'), ListReply({Text(unseen), Text(dependent_)}));
  server_.On(Line("GET", "unseen"), Reply(unseen));
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Requests(), "PATCH dependent, GET unseen, PATCH unseen, GET owner, PATCH owner");
  EXPECT_TRUE(server_.Writes().front().body.contains(R"("ownerReferences":null)"));
  EXPECT_TRUE(LastBody().contains(R"("finalizers":null)"));
}

TEST_F(Collector, FailedReleaseHoldsTheOwnerAndRepeatsNoList) {
  Start({orphaning_owner_, dependent_});
  const Spec unseen{.name = "unseen", .owners = {Ref("owner")}};
  server_.On(StrCat("GET ", kPath, '?'), ListReply({Text(unseen)}));
  server_.On(Line("GET", "unseen"), Reply(unseen));
  server_.Once(Line("PATCH", "dependent"), ErrorReply(500));
  server_.On(Line("PATCH", "unseen"), ErrorReply(500));
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_EQ(Requests(), "PATCH dependent, GET unseen, PATCH unseen");
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);

  server_.On(Line("PATCH", "unseen"), ErrorReply(404, "unseen"));
  server_.Once(Line("PATCH", "owner"), ErrorReply(500));
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Lists(), 1U);
}

TEST_F(Collector, FailedListHoldsEveryOwnerThatSharesIt) {
  Start({orphaning_owner_, {.name = "second", .finalizers = {"orphan"}}});
  server_.Once(StrCat("GET ", kPath, '?'), ErrorReply(503));
  Pass(1min);
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_EQ(Orphan("second"), kAddRateLimited);
  EXPECT_EQ(Requests(), "");
  Pass(1s);
  Absent("second");
  server_.On(Line("GET", "owner"), Reply({.name = "owner", .finalizers = {"hold"}}));
  EXPECT_EQ(Orphan("second"), kForget);
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Lists(), 2U);
  EXPECT_TRUE(server_.Writes().empty());
}

TEST_F(Collector, FailedDiscoveryHoldsAnOrphaningOwnerUntilANewKindIsListed) {
  Start({orphaning_owner_});
  world_.clock.Step(1s);
  server_.On("GET /apis", ErrorReply(503));
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  Pass(1h);
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_TRUE(server_.Writes().empty());

  world_.clock.Step(1s);
  server_.On("GET /apis", Groups({Group("x.test", "widgets", "Widget")}));
  server_.On(StrCat("GET ", kShopWidgets, '?'), ListReply({Text(widget_)}));
  server_.On(StrCat("GET ", kShopWidgets, "/widget"), Reply(widget_));
  EXPECT_EQ(Orphan("owner"), kForget);
  ASSERT_EQ(server_.Writes().size(), 2U);
  EXPECT_EQ(server_.Writes().front().line, StrCat("PATCH ", kShopWidgets, "/widget"));
}

TEST_F(Collector, AggregatedServerThatNeverAnsweredHoldsNoOrphaningOwner) {
  groups_ = {Group("x.test", "widgets", "Widget", "v1", "Stale")};
  Start({orphaning_owner_});
  Pass(1s);
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Requests(), "GET owner, PATCH owner");
}

TEST_F(Collector, DependentThatCanOnlyBeListedIsOrphaned) {
  groups_ = {Group("x.test", "widgets", "Widget", "v1", "Current", {"list", "watch", "delete"})};
  server_.On(StrCat("GET ", kWidgets), ListReply({Text(widget_)}));
  const Spec unseen{.name = "a,b", .owners = {Ref("owner")}};
  const std::string list = StrCat("GET ", kShopWidgets, '?');
  server_.On(list, ListReply({Text({.name = "other"}), Text(widget_), Text(unseen)}));
  Start({orphaning_owner_});
  ASSERT_TRUE(fakes::Eventually([&] {
    watches_.discovery().Step({});
    return watches_.GraphIsComplete();
  }));
  server_.Once(list + "fieldSelector=metadata.name%3Dwidget", ErrorReply(404));
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_EQ(Orphan("owner"), kForget);

  const std::vector<fakes::SeenRequest> writes = server_.Writes();
  ASSERT_EQ(writes.size(), 3U);
  EXPECT_EQ(writes[0].line, StrCat("PATCH ", kShopWidgets, "/a%2Cb"));
  EXPECT_EQ(writes[1].body,
            R"({"metadata":{"uid":"widget","resourceVersion":"1","ownerReferences":null}})");
  EXPECT_EQ(writes[2].line, Line("PATCH", "owner"));
  EXPECT_TRUE(server_.Seen(list + "fieldSelector=metadata.name%3Da").empty());
}

TEST_F(Collector, IsWarmOnceEachFirstListHasArrivedOrFailed) {
  EXPECT_FALSE(watches_.IsWarm());
  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On(StrCat("GET ", kWidgets), [this](const fakes::SeenRequest&) {
    answered_.wait(false);
    return ErrorReply(403);
  });
  Start({});
  EXPECT_FALSE(watches_.IsWarm());
  answered_ = true;
  answered_.notify_all();
  EXPECT_TRUE(fakes::Eventually([&] {
    watches_.discovery().Step({});
    return watches_.IsWarm();
  }));
  EXPECT_FALSE(watches_.GraphIsComplete());
}

TEST_F(Collector, DependentOfAnOrphaningOwnerIsNeverDeletedFromTheCache) {
  Start({orphaning_owner_, dependent_});
  server_.On(Line("GET", "dependent"), Reply({.name = "dependent", .version = "2"}));
  Event("DELETED", orphaning_owner_);
  DrainDeleteQueue();
  EXPECT_EQ(Requests(), "GET dependent");
}

TEST_F(Collector, WatchesFollowDiscoveryButNotItsFailures) {
  groups_ = {Group("x.test", "widgets", "Widget"), Group("ignored.test", "gadgets", "Gadget"),
             Group("events.k8s.io", "events", "Event")};
  const Spec widget{.name = "widget"};
  server_.On(StrCat("GET ", kWidgets), ListReply({Text(widget)}));
  Start({{.name = "dependent", .owners = {Ref("widget", "Widget")}}});
  AwaitSync("widgets");
  ASSERT_TRUE(fakes::Eventually([&] { return !server_.Seen(StrCat("WATCH ", kWidgets)).empty(); }));
  EXPECT_EQ(watches_.Served().size(), 2U);

  groups_ = {Group("x.test", "widgets", "Widget", "v1", "Stale")};
  Pass(30s);
  EXPECT_EQ(watches_.Served().size(), 2U);
  groups_ = {};
  server_.Once("GET /apis", ErrorReply(500));
  Pass(30s);
  EXPECT_EQ(watches_.Served().size(), 2U);
  EXPECT_TRUE(CountsSyncErrors(1));

  Pass(10s);
  EXPECT_EQ(watches_.Served().size(), 1U);
  server_.SendEvent(std::string(kWidgets), "DELETED", Text(widget));
  DrainDeleteQueue();
  EXPECT_EQ(Requests(), "DELETE dependent");
}

TEST_F(Collector, DependentThatDiscoveryOmitsForAMomentIsStillOrphaned) {
  LoseSightOfWidgetOwnedBy(orphaning_owner_);
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_TRUE(server_.Writes().empty());

  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On("GET /apis/x.test/v1/namespaces/shop/widgets/widget", Reply(widget_));
  server_.On(StrCat("GET ", kWidgets), ErrorReply(503));
  watches_.discovery().Request();
  Pass(1s);
  EXPECT_EQ(watches_.Served().size(), 2U);
  for (const auto& watch : watches_.Served()) EXPECT_TRUE(watch->HasEverSynced());
  EXPECT_EQ(Orphan("owner"), kForget);
  ASSERT_EQ(server_.Writes().size(), 2U);
  EXPECT_EQ(server_.Writes().front().line, "PATCH /apis/x.test/v1/namespaces/shop/widgets/widget");
}

TEST_F(Collector, OmittedResourceWhoseDefinitionExistsIsListedBeforeAnOrphaningOwnerGoes) {
  server_.On("GET /apis/apiextensions.k8s.io",
             ListReply({Text({.name = "widgets.x.test", .ns = ""})}));
  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On(StrCat("GET ", kWidgets), ListReply({}));
  Start({orphaning_owner_});
  AwaitSync("widgets");
  groups_ = {};
  Pass(30s);
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  EXPECT_TRUE(server_.Writes().empty());

  // No watch has ever shown this dependent.
  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On(StrCat("GET ", kShopWidgets, '?'), ListReply({Text(widget_)}));
  server_.On(StrCat("GET ", kShopWidgets, "/widget"), Reply(widget_));
  Pass(1s);
  EXPECT_EQ(Orphan("owner"), kForget);
  ASSERT_EQ(server_.Writes().size(), 2U);
  EXPECT_EQ(server_.Writes().front().line, StrCat("PATCH ", kShopWidgets, "/widget"));
}

TEST_F(Collector, DependentOfADroppedResourceHoldsAnOrphaningOwnerForThirtySeconds) {
  LoseSightOfWidgetOwnedBy(orphaning_owner_);
  Pass(28s);
  EXPECT_EQ(Orphan("owner"), kAddRateLimited);
  Pass(1s);
  EXPECT_EQ(Orphan("owner"), kForget);
  EXPECT_EQ(Requests(), "GET owner, PATCH owner");
}

TEST_F(Collector, DependentOfADroppedResourceHoldsAWaitingOwnerForThirtySeconds) {
  LoseSightOfWidgetOwnedBy(waiting_owner_);
  Pass(28s);
  DrainDeleteQueue();
  EXPECT_TRUE(server_.Writes().empty());
  Pass(1s);
  DrainDeleteQueue();
  ASSERT_EQ(server_.Writes().size(), 1U);
  EXPECT_EQ(server_.Writes().front().line, Line("PATCH", "owner"));
}

TEST_F(Collector, DefinitionsAreWatchedAsMetadataAndForGood) {
  Start({});
  const std::vector<fakes::SeenRequest> watches = server_.Seen("WATCH /apis/api");
  for (const fakes::SeenRequest& watch : watches) {
    EXPECT_TRUE(watch.headers.at("Accept").contains("as=PartialObjectMetadata")) << watch.line;
  }
  EXPECT_FALSE(
      world_.informers.Remove(world_.informers.For<api::CustomResourceDefinition>().informer(),
                              cache::SharedInformerFactory::Ending::kAtOnce));
}

TEST_F(Collector, ObjectsOfARetiredVersionStayUntilItsSuccessorHasSynced) {
  groups_ = {Group("x.test", "widgets", "Widget")};
  server_.On(StrCat("GET ", kWidgets), ListReply({Text({.name = "kept"}), Text({.name = "lost"})}));
  Start({});
  AwaitSync("widgets");
  groups_ = {Group("x.test", "widgets", "Widget", "v2")};
  Pass(30s);
  EXPECT_FALSE(graph_.Find("lost").empty());

  server_.On("GET /apis/x.test/v2/widgets", ListReply({Text({.name = "kept"})}));
  ASSERT_TRUE(fakes::Eventually([&] {
    Pass(1s);
    return graph_.Find("lost").empty();
  }));
  EXPECT_EQ(graph_.Find("kept").at(0).identity.api_version, "x.test/v2");
}

}  // namespace
}  // namespace skiff::controller::garbagecollector
