#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "pkg/base/strings.h"
#include "pkg/cache/factory.h"
#include "pkg/cache/indexer.h"
#include "pkg/cache/informer.h"
#include "pkg/cache/lister.h"
#include "pkg/cache/reflector.h"
#include "pkg/client/client.h"
#include "pkg/client/config.h"
#include "pkg/client/credentials.h"
#include "pkg/client/discovery.h"
#include "pkg/client/dry_run.h"
#include "pkg/client/event_recorder.h"
#include "pkg/client/event_sender.h"
#include "pkg/client/exec_plugin.h"
#include "pkg/client/http_transport.h"
#include "pkg/client/kubeconfig.h"
#include "pkg/client/paths.h"
#include "pkg/client/pem.h"
#include "pkg/client/rest.h"
#include "pkg/client/service_account.h"
#include "pkg/client/url.h"
#include "pkg/client/write_gate.h"
#include "pkg/workqueue/queue.h"
#include "pkg/workqueue/rate_limiter.h"
#include "pkg/workqueue/workers.h"
#include "test/compat/operator/widgets.h"

namespace acme {
namespace {

using namespace skiff;
using Lines = std::vector<std::string>;

constexpr const char* kWidgets = "/apis/acme.test/v1/namespaces/shop/widgets";

bool Eventually(const std::function<bool()>& holds) {
  for (const Instant deadline = SystemClock().Now() + 30s; !holds();) {
    if (SystemClock().Now() > deadline) return false;
    SystemClock().Sleep(1ms, {});
  }
  return true;
}

std::vector<cache::IndexKey> ByColour(const Widget& widget) { return {{widget.colour}}; }

class Operator : public testing::Test {
 protected:
  const api::ObjectKey first_{.ns = "shop", .name = "first"};
  const api::ObjectKey second_{.ns = "shop", .name = "second"};
  Clock& clock_ = SystemClock();
  metrics::Registry metrics_;
  std::shared_ptr<WidgetServer> server_ = std::make_shared<WidgetServer>();
  client::Client client_{
      server_,
      {.user_agent = "acme", .qps = -1, .burst = 1, .protobuf = false, .timeout = 9s, .retries = 0},
      clock_,
      metrics_};
};

TEST_F(Operator, Reads) {
  EXPECT_EQ(client_.Get<Widget>(first_, {}).value()->colour, "red");
  EXPECT_EQ(client_.GetMetadata(Widget::kResource, first_, {}).value()->meta.uid, "first");
  const client::Selection selection{.ns = "shop", .labels = "a=b", .fields = "c=d"};
  EXPECT_EQ(client_.List<Widget>(selection, {}).value().size(), 1U);
  EXPECT_EQ(client_.ListMetadata(Widget::kResource, {selection}, {}).value().resource_version, "1");
  const client::ListOptions none{.keep = [](const api::Ptr<api::Object>&) { return nullptr; }};
  EXPECT_TRUE(
      client_.List(Widget::kResource, api::TypeOf<Widget>(), none, {}).value().items.empty());
  EXPECT_TRUE(client_.rest().Call({.path = kWidgets}, {}).value().body.contains("WidgetList"));

  const client::Discovery discovery = client::Discover(client_, {}).value();
  EXPECT_TRUE(discovery.failed.empty());
  ASSERT_EQ(discovery.served.size(), 2U);
  EXPECT_EQ(discovery.Preferred().back().resource, Widget::kResource);
  EXPECT_TRUE(discovery.served.back().Allows("list"));
}

TEST_F(Operator, WatchBlocksUntilItIsStopped) {
  server_->Announce("ADDED", "second", "blue");
  const std::stop_source stop;
  client::WatchEvent seen;
  const Status ended = client_.Watch(
      Widget::kResource, api::TypeOf<Widget>(),
      {.selection = {}, .resource_version = "1", .timeout = 30s, .batch_period = 0s},
      [&](const client::WatchEvent& event) {
        seen = event;
        stop.request_stop();
      },
      stop.get_token());
  EXPECT_EQ(ended.fault(), Fault::kCancelled);
  EXPECT_EQ(seen.type, api::EventType::kAdded);
  EXPECT_EQ(seen.resource_version, "2");
  EXPECT_EQ(seen.object->meta.key(), second_);
}

TEST_F(Operator, Writes) {
  const Widget widget = *client_.Get<Widget>(first_, {}).value();
  const client::Patch patch{.type = client::PatchType::kMerge,
                            .subresource = "status",
                            .body = Json::Object({{"a", 1}}),
                            .reason = "why"};
  EXPECT_TRUE(client_.Create(widget, "why", {}));
  EXPECT_TRUE(client_.Update(widget, "why", {}, "status"));
  EXPECT_TRUE(client_.SendPatch<Widget>(first_, patch, {}));
  EXPECT_TRUE(client_.SendPatch(Widget::kResource, first_, patch, {}));
  const client::Deletion deletion{.uid = "first",
                                  .resource_version = "1",
                                  .propagation = "Orphan",
                                  .grace_seconds = 0,
                                  .reason = "why"};
  EXPECT_TRUE(client_.Delete(Widget::kResource, first_, deletion, {}).ok());
  EXPECT_TRUE(client_.DeleteCollection(Widget::kResource, "shop", {}, {}).ok());

  const Lines wanted{StrCat("POST ", kWidgets, " {"),
                     StrCat("PUT ", kWidgets, "/first/status {"),
                     StrCat("PATCH ", kWidgets, R"(/first/status {"a":1})"),
                     StrCat("PATCH ", kWidgets, R"(/first/status {"a":1})"),
                     StrCat("DELETE ", kWidgets, "/first {"),
                     StrCat("DELETE ", kWidgets, " {")};
  const Lines writes = server_->Writes();
  ASSERT_EQ(writes.size(), wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(writes[i].starts_with(wanted[i])) << i;
  EXPECT_TRUE(writes[4].contains(R"("preconditions":{"uid":"first","resourceVersion":"1"})"));
}

TEST_F(Operator, GateAndDryRunHoldWritesBack) {
  client::WriteGate gate([] { return false; });
  client::Client gated(server_, {.gate = &gate, .controller = "acme"}, clock_, metrics_);
  EXPECT_FALSE(gated.Delete(Widget::kResource, first_, {}, {}).ok());
  EXPECT_TRUE(gate.CloseAndDrain(clock_, 1s));

  client::DryRun dry_run(metrics_);
  client::Rest rest(server_, {.dry_run = &dry_run}, clock_, metrics_);
  const client::Request request{
      .method = "DELETE",
      .path = kWidgets,
      .summary = {.verb = "delete", .resource = "widgets", .object = "shop/*", .reason = "why"}};
  EXPECT_TRUE(rest.Call(request, {}).value().held_back);
  EXPECT_FALSE(client_.dry_run());
  EXPECT_EQ(server_->Writes(), Lines());
}

TEST_F(Operator, RecordsAnEvent) {
  const std::unique_ptr<client::EventRecorder> events =
      client::MakeEventSender(client_, "acme", clock_);
  events->Record(
      {.object = api::ReferenceTo(Widget::kResource, client_.Get<Widget>(first_, {}).value()->meta),
       .type = client::kWarning,
       .reason = "Faded",
       .message = "it was red"});
  ASSERT_TRUE(Eventually([&] { return !server_->Writes().empty(); }));
  EXPECT_TRUE(server_->Writes().front().contains("it was red"));
}

class Journal final : public cache::ReflectorSink {
 public:
  explicit Journal(std::stop_source stop) : stop_(std::move(stop)) {}

  api::Ptr<api::Object> Reuse(api::Ptr<api::Object> listed) override { return listed; }
  void Replace(std::vector<api::Ptr<api::Object>> objects) override {
    Note(StrCat("replace ", objects.size()));
  }
  void Put(api::Ptr<api::Object> object) override { Note(StrCat("put ", object->meta.name)); }
  void Erase(const api::ObjectKey& key) override {
    Note(StrCat("erase ", key.name));
    stop_.request_stop();
  }
  void Resync() override {}

  Lines lines;

 private:
  void Note(std::string line) {
    EXPECT_EQ(std::this_thread::get_id(), owner_) << line;
    lines.push_back(std::move(line));
  }

  const std::thread::id owner_ = std::this_thread::get_id();
  std::stop_source stop_;
};

TEST_F(Operator, ReflectorFeedsItsSinkOnTheThreadThatRunsIt) {
  server_->Announce("ADDED", "second", "blue");
  server_->Announce("DELETED", "first", "red");
  const std::stop_source stop;
  Journal journal(stop);
  cache::Reflector reflector(client_, clock_,
                             {.resource = Widget::kResource,
                              .type = &api::TypeOf<Widget>(),
                              .selection = {.ns = "shop"},
                              .shortest_watch = 20s,
                              .longest_watch = 30s,
                              .resync_period = 0s},
                             journal);
  reflector.Run(stop.get_token());
  EXPECT_EQ(journal.lines, (Lines{"replace 1", "put second", "erase first"}));
  EXPECT_EQ(reflector.health().relists, 0U);
  EXPECT_EQ(reflector.health().last_error, "");
  EXPECT_EQ(reflector.options().resource, Widget::kResource);
  reflector.EndAfterOpenWatch();
}

TEST_F(Operator, ReconcilesWhatItsInformerSees) {
  workqueue::WorkQueue queue(
      {.name = "widgets", .controller = "acme", .base_delay = 1ms, .max_delay = 1s}, clock_,
      metrics_);
  cache::SharedInformerFactory informers(client_, client_, clock_, metrics_, 0s);
  const cache::Lister<Widget> widgets = informers.For<Widget>();
  const cache::Index<Widget> by_colour = widgets.AddIndex("colour", ByColour);
  widgets.AddHandler([&](const Widget* /*before*/, const Widget* after) {
    if (after != nullptr && after->colour == "blue") queue.Add(after->meta.key());
  });
  informers.Start();
  ASSERT_TRUE(widgets.informer()->WaitForSync({}));
  EXPECT_TRUE(widgets.informer()->HasSynced());
  EXPECT_EQ(informers.ForMetadata(Widget::kResource), widgets.informer());

  std::atomic<int> passes = 0;
  const std::stop_source stop;
  const auto reconcile = [&](const workqueue::Key& key,
                             const std::stop_token& ending) -> workqueue::Outcome {
    if (++passes == 1) return workqueue::Retry{.cause = Failed("not yet"), .max_delay = 1s};
    if (passes == 2) return workqueue::Revisit{.delay = 1ms};
    return workqueue::SettledIfOk(
        client_.Delete(Widget::kResource, key, {.uid = widgets.Find(key)->meta.uid}, ending));
  };
  {
    const workqueue::Workers workers(queue, 2, reconcile, stop.get_token());
    server_->Announce("ADDED", "second", "blue");
    EXPECT_TRUE(Eventually([&] { return server_->Writes().size() == 1; }));
    stop.request_stop();
  }
  informers.Stop();
  EXPECT_EQ(passes, 3);
  EXPECT_EQ(widgets.List().size(), 2U);
  EXPECT_EQ(by_colour.Count({"red"}), 1U);
  EXPECT_EQ(by_colour.Lookup({"blue"}).at(0)->meta.key(), second_);
  EXPECT_TRUE(widgets.informer()->HasEnded());
}

TEST_F(Operator, RemovesAMetadataInformer) {
  cache::SharedInformerFactory informers(client_, client_, clock_, metrics_, 0s);
  const std::shared_ptr<cache::Informer> informer = informers.ForMetadata(Widget::kResource);
  informers.Start();
  ASSERT_TRUE(informer->WaitForSync({}, clock_.Now() + 30s));
  int additions = 0;
  informer->AddHandler([&](const api::Object*, const api::Object*) { ++additions; });
  EXPECT_EQ(additions, 1);
  EXPECT_NE(informer->store().Find(first_), nullptr);
  EXPECT_TRUE(informers.Remove(informer, cache::SharedInformerFactory::Ending::kAtOnce));
  EXPECT_TRUE(Eventually([&] { return informer->HasEnded(); }));
}

TEST_F(Operator, KeepsAnIndexerOfItsOwn) {
  cache::Indexer store;
  const cache::Indexer::IndexId by_namespace = store.AddIndex(
      "namespace", [](const api::Object& o) { return std::vector<cache::IndexKey>{{o.meta.ns}}; });
  EXPECT_EQ(store.Put(client_.Get<Widget>(first_, {}).value()), nullptr);
  EXPECT_EQ(store.Lookup(by_namespace, {.first = "shop"}), store.List());
  const std::vector<cache::Change> changes = store.Replace({});
  EXPECT_EQ(changes.at(0).before->meta.key(), first_);
  EXPECT_EQ(store.Erase(first_), nullptr);
  EXPECT_EQ(store.size(), 0U);
}

TEST_F(Operator, RunsAQueueByHand) {
  workqueue::WorkQueue queue({.name = "by_hand"}, clock_, metrics_);
  queue.Open();
  queue.Add(first_);
  queue.Add(first_);
  EXPECT_EQ(queue.Depth(), 1U);
  EXPECT_EQ(queue.Get({}), first_);
  queue.AddRateLimited(first_);
  queue.Done(first_);
  EXPECT_EQ(queue.Failures(first_), 1);
  const workqueue::Reconciler settle = [](auto&, auto&) { return workqueue::Settled{}; };
  EXPECT_TRUE(workqueue::ProcessNext(queue, settle, {}));
  EXPECT_EQ(queue.Failures(first_), 0);
  queue.AddAfter(second_, 1ms);
  EXPECT_EQ(queue.Get({}), second_);
  queue.Forget(second_);
  queue.Done(second_);
  queue.ShutDown();
  EXPECT_EQ(queue.Get({}), std::nullopt);

  workqueue::RateLimiter limiter(5ms);
  EXPECT_EQ(limiter.NextDelay(first_, 1s, clock_.Now()), 5ms);
  EXPECT_EQ(limiter.NextDelay(first_, 1s, clock_.Now()), 10ms);
}

class FixedToken final : public client::CredentialSource {
 public:
  Result<std::shared_ptr<const client::Credential>> Get(const std::stop_token& /*stop*/) override {
    return std::make_shared<const client::Credential>(client::Credential{.token = "fixed"});
  }
  void Rejected(const client::Credential& /*credential*/) override {}
};

TEST_F(Operator, FindsItsClusterAndCredentials) {
  const std::string path = testing::TempDir() + "kubeconfig";
  std::ofstream(path) << "current-context: c\n"
                         "contexts: [{name: c, context: {cluster: c, user: u, namespace: shop}}]\n"
                         "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n"
                         "users: [{name: u, user: {token: abc}}]\n";
  const auto token_of = [](const std::shared_ptr<client::CredentialSource>& source) {
    return source->Get({}).value()->token;
  };
  client::Config config = client::LoadConfig({.kubeconfig = path}, clock_).value();
  EXPECT_EQ(config.server, client::ParseServerUrl("https://127.0.0.1:1").value());
  EXPECT_EQ(token_of(config.credentials), "abc");
  EXPECT_EQ(client::LoadCommandConfig({.kubeconfig = path, .context = "c"}, clock_)->ns, "shop");

  EXPECT_EQ(token_of(client::StoredCredentials({.token = "kept"}, {}, clock_)), "kept");
  const client::FetchGrant fetch = [](const std::stop_token& /*stop*/) {
    return client::Grant{.credential = {.token = "new"}, .renew_after = 1h, .valid_for = 2h};
  };
  EXPECT_EQ(token_of(client::RenewingCredentials(fetch, clock_)), "new");
  EXPECT_FALSE(client::ExecCredentials({.command = "/absent/plugin"}, clock_)->Get({}));
  EXPECT_NE(client::AsServiceAccount(config, "acme", client_, clock_).credentials,
            config.credentials);
  EXPECT_EQ(client::CleanToken(" abc\n").value(), "abc");
  EXPECT_FALSE(client::ParseCertificates("none"));
  EXPECT_FALSE(client::CheckClientCertificate({.certificate_pem = "a", .key_pem = "b"}).ok());
  EXPECT_EQ(client::GroupVersionPath("apps", "v1"), "/apis/apps/v1");

  config.credentials = std::make_shared<FixedToken>();
  EXPECT_EQ(client::MakeHttpTransport(config).value()->host(), "127.0.0.1:1");
}

TEST_F(Operator, SpeaksHttp) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(place);
  auto* const address = reinterpret_cast<sockaddr*>(&place);
  ASSERT_EQ(bind(listener, address, size) | listen(listener, 1), 0);
  ASSERT_EQ(getsockname(listener, address, &size), 0);
  const auto transport = client::MakeHttpTransport(
      {.server = {.tls = false, .host = "127.0.0.1", .port = ntohs(place.sin_port)}});
  ASSERT_TRUE(transport);

  std::string asked;
  std::jthread server([&] {
    const int connection = accept(listener, nullptr, nullptr);
    for (char letter = 0; !asked.ends_with("\r\n\r\n") && read(connection, &letter, 1) == 1;) {
      asked += letter;
    }
    constexpr std::string_view kReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    EXPECT_EQ(write(connection, kReply.data(), kReply.size()), std::ssize(kReply));
    close(connection);
  });
  std::string heard;
  const client::ReplyHandler handler{.on_head =
                                         [&](const client::ReplyHead& head) {
                                           heard += StrCat(head.code, ' ');
                                           return Status();
                                         },
                                     .on_data =
                                         [&](std::string_view data) {
                                           heard += data;
                                           return Status();
                                         }};
  const client::HttpRequest request{
      .method = "GET", .path = "/version", .headers = {{"X-Acme", "1"}}, .timeout = 30s};
  EXPECT_TRUE((*transport)->Exchange(request, handler, {}).ok());
  shutdown(listener, SHUT_RDWR);
  server.join();
  close(listener);
  EXPECT_EQ(heard, "200 ok");
  EXPECT_TRUE(asked.starts_with("GET /version HTTP/1.1\r\n") && asked.contains("X-Acme: 1\r\n"));
}

}  // namespace
}  // namespace acme
