#include "pkg/client/dynamic.h"

#include <gtest/gtest.h>

#include "pkg/api/pod.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

namespace skiff::client {
namespace {

constexpr const char* kPod = R"({"metadata":{"name":"a","uid":"1"},"novel":9007199254740993})";

class DynamicClientTest : public testing::Test {
 protected:
  DynamicClient Connect(ClientOptions options = {}) {
    options.qps = -1;
    return DynamicClient(client_.emplace(server_, std::move(options), clock_, metrics_));
  }

  const api::ObjectKey key_{.ns = "shop", .name = "a"};
  fakes::FakeClock clock_;
  metrics::Registry metrics_;
  std::shared_ptr<fakes::FakeTransport> server_ = std::make_shared<fakes::FakeTransport>();
  std::optional<Client> client_;
};

TEST_F(DynamicClientTest, WritesBackWhatItDoesNotKnow) {
  server_->On("", fakes::FakeReply{.body = kPod});
  const DynamicClient dynamic = Connect();
  const Result<Unstructured<api::Pod>> pod = dynamic.Get<api::Pod>(key_, {});
  ASSERT_TRUE(pod);
  EXPECT_EQ(pod->typed->meta.uid, "1");
  EXPECT_EQ(server_->Seen().at(0).headers.at("Accept"), "application/json");
  ASSERT_TRUE(dynamic.Update<api::Pod>(key_, pod->json.ToJson(), "", {}));
  EXPECT_EQ(server_->Seen("PUT /api/v1/namespaces/shop/pods/a").at(0).body, kPod);
  EXPECT_EQ(dynamic.Rehearse(api::Pod::kResource, key_, pod->json.ToJson(), "", {}).value(),
            pod->json);
  EXPECT_EQ(server_->Writes().back().line, "POST /api/v1/namespaces/shop/pods?dryRun=All");
  EXPECT_EQ(dynamic.Get<api::Pod>({.ns = "shop", .name = "b"}, {}).status().fault(),
            Fault::kMalformed);
}

TEST_F(DynamicClientTest, ListsAllOrNothing) {
  const DynamicClient dynamic = Connect();
  fakes::FakeReply reply = fakes::ListReply({kPod}, "7");
  server_->Once("GET ", reply);
  const Result<UnstructuredList> list = dynamic.List<api::Pod>({.ns = "shop"}, {});
  ASSERT_TRUE(list);
  EXPECT_EQ(list->typed.resource_version, "7");
  EXPECT_EQ(list->json.at(0).ToJson().text(), kPod);
  reply.body.pop_back();
  server_->Once("GET ", reply);
  server_->Once("GET ", {.body = R"({"kind":"List","metadata":{"continue":"c"},"items":[]})"});
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(dynamic.List<api::Pod>({.ns = "shop"}, {}).status().fault(), Fault::kMalformed);
  }
}

TEST_F(DynamicClientTest, WritesPassTheGateAndTheDryRun) {
  WriteGate closed([] { return false; });
  DryRun dry_run(metrics_);
  const Json pod = Json::Raw(kPod);
  EXPECT_EQ(Connect({.gate = &closed}).Create<api::Pod>(key_, pod, "", {}).status().fault(),
            Fault::kCancelled);
  const DynamicClient dry = Connect({.dry_run = &dry_run});
  EXPECT_EQ(dry.Create<api::Pod>(key_, pod, "", {}).value(), nullptr);
  EXPECT_TRUE(dry.Rehearse(api::Pod::kResource, key_, pod, "", {}).value().IsNull());
  EXPECT_TRUE(server_->Seen().empty());
}

}  // namespace
}  // namespace skiff::client
