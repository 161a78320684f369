#include <gtest/gtest.h>

#include "pkg/api/pod.h"
#include "pkg/base/strings.h"
#include "pkg/cache/factory.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

// How an informer shows that it is current, and notices that etcd has been restored.
namespace skiff::cache {
namespace {

using fakes::Eventually;
using fakes::FakeReply;
using fakes::ListReply;

constexpr const char* kPods = "/api/v1/pods";
constexpr const char* kList = "GET /api/v1/pods";
constexpr const char* kProbe = "GET /api/v1/namespaces/skiff-probe/pods";

std::string PodAt(std::string_view name, int version) {
  return StrCat(R"({"metadata":{"name":")", name, R"(","uid":")", name, R"(","resourceVersion":")",
                version, R"("}})");
}

class ProofTest : public testing::Test {
 protected:
  ProofTest() {
    factory_.OnRestore([this](const std::string& sign) {
      const std::scoped_lock lock(mutex_);
      sign_ = sign;
    });
    pods_ = factory_.For<api::Pod>().informer();
    server_->Once(kList, ListReply({PodAt("a", 7)}, "10"));
  }
  void TearDown() override { factory_.Stop(); }

  void Start() {
    factory_.Start();
    ASSERT_TRUE(pods_->WaitForSync({}));
    ASSERT_TRUE(Eventually([&] { return !server_->Seen("WATCH").empty(); }));
  }
  void SetVersions(std::string_view stored, std::string_view cached) {
    server_->On(kProbe, [stored, cached](const fakes::SeenRequest& request) {
      return ListReply({}, request.line.contains("resourceVersion=0") ? cached : stored);
    });
  }
  bool IsProved() { return pods_->IsProved(); }
  bool InTime(const std::function<bool()>& holds) {
    return Eventually([&] {
      clock_.Step(100ms);
      return holds();
    });
  }
  std::string AwaitSign() {
    EXPECT_TRUE(InTime([&] { return pods_->HasEnded(); }));
    const std::scoped_lock lock(mutex_);
    return sign_;
  }

  fakes::FakeClock clock_;
  metrics::Registry metrics_;
  std::shared_ptr<fakes::FakeTransport> server_ = std::make_shared<fakes::FakeTransport>();
  client::Client client_{server_, {.qps = -1, .retries = 0}, clock_, metrics_};
  std::mutex mutex_;
  std::string sign_;
  SharedInformerFactory factory_{client_, client_, clock_, metrics_, 0s};
  std::shared_ptr<Informer> pods_;
};

TEST_F(ProofTest, AQuietCacheIsProvedWithoutAListOrANewWatch) {
  Start();
  SetVersions("99", "7");
  pods_->DemandProof();
  EXPECT_TRUE(pods_->WaitForProof({}));
  EXPECT_EQ(server_->Seen(kList).size(), 1);
  EXPECT_EQ(server_->Seen("WATCH").size(), 1);
}

TEST_F(ProofTest, ACacheThatIsBehindCatchesUpOnANewWatch) {
  Start();
  SetVersions("99", "12");
  pods_->DemandProof();
  ASSERT_TRUE(Eventually([&] { return server_->Seen("WATCH").size() == 2; }));
  server_->SendEvent(kPods, "ADDED", PodAt("b", 11));
  EXPECT_FALSE(IsProved());
  server_->SendEvent(kPods, "ADDED", PodAt("c", 12));
  EXPECT_TRUE(IsProved());
  EXPECT_EQ(server_->Seen(kList).size(), 1);
}

TEST_F(ProofTest, ACacheThatStaysBehindIsListedAgain) {
  Start();
  SetVersions("99", "12");
  server_->On(kList, ListReply({PodAt("b", 12)}, "99"));
  pods_->DemandProof();
  ASSERT_TRUE(InTime([&] { return IsProved(); }));
  EXPECT_EQ(pods_->store().Find({.name = "a"}), nullptr);
}

TEST_F(ProofTest, OnlyAListProvesWhatHasNoOrderOrNoAnswer) {
  Start();
  server_->On(kList, ListReply({PodAt("a", 7)}, "99"));
  server_->On(kProbe, fakes::ErrorReply(403));
  pods_->DemandProof();
  EXPECT_TRUE(pods_->WaitForProof({}));
  SetVersions("99", "7");
  pods_->SetVersionsOrdered(false);
  pods_->DemandProof();
  EXPECT_TRUE(pods_->WaitForProof({}));
  EXPECT_EQ(server_->Seen(kList).size(), 3);
}

TEST_F(ProofTest, ASilentWatchFromTheFutureIsASignOfARestore) {
  SetVersions("8", "8");
  server_->Once("WATCH", FakeReply{});
  Start();
  EXPECT_EQ(AwaitSign(), "pods: the version went back from 10 to 8");
}

TEST_F(ProofTest, AnOldVersionThatComesBackIsASignAndIsNotStored) {
  Start();
  server_->SendEvent(kPods, "DELETED", PodAt("a", 11));
  server_->On(kList, ListReply({PodAt("a", 7)}, "1000"));
  server_->SendEvent(kPods, "ERROR", R"({"code":410})");
  EXPECT_EQ(AwaitSign(), "pods: a is back at the version 7");
  EXPECT_EQ(pods_->store().size(), 0);
}

TEST_F(ProofTest, AnOrdinaryRelistIsNoSign) {
  Start();
  // As from a newer server, which fills in a default.
  const std::string respelt = PodAt("a", 7).insert(1, R"("spec":{"hostname":"a"},)");
  server_->On(kList, ListReply({respelt, PodAt("b", 11)}, "1000"));
  server_->SendEvent(kPods, "ERROR", R"({"code":410})");
  EXPECT_TRUE(InTime([&] { return pods_->store().size() == 2; }));
}

}  // namespace
}  // namespace skiff::cache
