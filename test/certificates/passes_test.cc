#include "test/fakes/passes.h"

#include <gtest/gtest.h>

#include "pkg/base/json_value.h"
#include "pkg/controller/identity/bootstrapsigner/controller.h"
#include "pkg/controller/identity/csrapproving/controller.h"
#include "pkg/controller/identity/csrcleaner/controller.h"
#include "pkg/controller/identity/csrsigning/controller.h"
#include "pkg/controller/identity/tokencleaner/controller.h"
#include "test/certificates/requests.h"

namespace skiff::controller {
namespace {

using Csr = api::CertificateSigningRequest;

constexpr std::string_view kRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
constexpr std::string_view kReviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
const Time kNow = ParseTime("2030-01-01T00:00:00Z").value();

std::string CsrJson(const Json& status) {
  const Json spec =
      Json::Object({{"signerName", "kubernetes.io/kube-apiserver-client-kubelet"},
                    {"request", EncodeBase64(fakes::Pem(fakes::RequestDer(fakes::NodeSubject())))},
                    {"usages", Json::Array({"digital signature", "client auth"})},
                    {"username", "system:node:one"},
                    {"uid", "7"},
                    {"groups", Json::Array({"g"})},
                    {"extra", Json::Object({{"k", Json::Array({"v"})}})}});
  const Json metadata = Json::Object({{"name", "one"}, {"uid", "u"}, {"resourceVersion", "1"}});
  return Json::Object({{"metadata", metadata}, {"spec", spec}, {"status", status}}).text();
}

Json StatusWith(std::string_view type, const Json& since = nullptr, std::string_view pem = "") {
  const Json condition =
      Json::Object({{"type", type}, {"status", "True"}, {"lastUpdateTime", since}});
  return Json::Object(
      {{"conditions", Json::Array({condition})}, {"certificate", EncodeBase64(pem)}});
}

class ApproverTest : public fakes::PassesTest {
 protected:
  ApproverTest() : PassesTest(csrapproving::Define()) {
    Answer("GET", kRequests, fakes::ListReply({CsrJson(nullptr)}));
    Answer("GET", StrCat(kRequests, "/one"), {.body = CsrJson(nullptr)});
  }
};

TEST_F(ApproverTest, AsksAsTheSenderAndStopsAtAnError) {
  Answer("POST", kReviews, fakes::ErrorReply(500));
  Lead();
  ASSERT_EQ(server_.Writes().size(), 1U);
  EXPECT_EQ(JsonValue::Parse(server_.Writes()[0].body).value()["spec"].ToJson().text(),
            R"({"extra":{"k":["v"]},"groups":["g"],"resourceAttributes":{)"
            R"("group":"certificates.k8s.io","resource":"certificatesigningrequests",)"
            R"("subresource":"selfnodeclient","verb":"create","version":"*"},)"
            R"("uid":"7","user":"system:node:one"})");
}

TEST_F(ApproverTest, TakesNothingButTrueForAnAllowance) {
  Answer("POST", kReviews, {.body = R"({"status":{"allowed":"true"}})"});
  Lead();
  EXPECT_EQ(server_.Seen("POST").size(), 2U);
  EXPECT_TRUE(server_.Seen("PUT").empty());
}

TEST_F(ApproverTest, LeavesARequestThatWasDeniedMeanwhile) {
  Answer("GET", StrCat(kRequests, "/one"), {.body = CsrJson(StatusWith("Denied"))});
  Lead();
  EXPECT_TRUE(server_.Writes().empty());
}

TEST(AwaitsSignature, NeedsAnApprovalAndNothingAgainstIt) {
  using Conditions = std::vector<Csr::Condition>;
  for (const auto& [conditions, awaits] : std::vector<std::pair<Conditions, bool>>{
           {{{"Approved", "False"}}, false},
           {{{"Approved", "True"}, {"Denied", "False"}}, false},
           {{{"Approved", "True"}, {"Failed", "False"}}, true},
       }) {
    Csr request;
    request.conditions = conditions;
    EXPECT_EQ(csrsigning::AwaitsSignature(request), awaits);
  }
}

TEST(CsrCleaner, DeletesOnlyWhatIsProvedOld) {
  const std::string just_now = FormatTime(kNow);
  for (const auto& [status, deleted] : std::vector<std::pair<Json, bool>>{
           {StatusWith("Approved", just_now, fakes::MakeCa(kNow - 1s).certificate), true},
           {StatusWith("Approved", just_now, fakes::MakeCa(kNow).certificate), false},
           {StatusWith("Approved", just_now, "unreadable"), false},
           {StatusWith("Approved", nullptr, "unreadable"), false},
           {StatusWith("Denied", FormatTime(kNow - 1h)), false},
           {StatusWith("Denied", "0000-01-01T00:00:00Z"), true},
           {StatusWith("Denied", "9999-01-01T00:00:00Z"), false},
           {StatusWith("Other", FormatTime(kNow - 100h)), false},
           {nullptr, false},
       }) {
    const std::string json = CsrJson(status);
    const api::Ptr<Csr> request = api::Decode<Csr>({.bytes = json}).value();
    EXPECT_EQ(csrcleaner::PlanDeletion(*request, kNow).has_value(), deleted) << status.text();
  }
}

std::string TokenJson(std::string_view expiration, std::string_view version = "1",
                      std::string_view type = "bootstrap.kubernetes.io/token") {
  const Json metadata = Json::Object({{"name", "bootstrap-token-abcdef"},
                                      {"namespace", "kube-system"},
                                      {"uid", "u"},
                                      {"resourceVersion", version}});
  const Json data = Json::Object({{"token-id", EncodeBase64("abcdef")},
                                  {"token-secret", EncodeBase64("0123456789abcdef")},
                                  {"usage-bootstrap-signing", EncodeBase64("true")},
                                  {"expiration", EncodeBase64(expiration)}});
  return Json::Object({{"metadata", metadata}, {"type", type}, {"data", data}}).text();
}

TEST(BootstrapToken, LivesWhileTheApiServerHonoursIt) {
  for (const auto& [expiration, wait] : std::map<std::string, Duration>{
           {"2030-01-01T00:00:00Z", 0s},
           {"2031-01-01", 0s},
           {"2030-01-01T00:00:01,5Z", 1500ms},
           {"2030-01-01T1:00:00Z", 1h},
           {"2029-12-31T23:00:00-02:00", 1h},
           {"2030-01-02T01:00:00+24:00", 1h},
           {"2030-01-01T00:00:00-00:60", 1h},
           {"2031-01-01T00:00:00+25:00", 0s},
           {"2031-01-01T00:00:00+00:61", 0s},
           {"9999-12-31T23:59:59Z", 24h},
       }) {
    const std::string json = TokenJson(expiration);
    const auto token = api::Decode<api::BootstrapToken>({.bytes = json}).value();
    EXPECT_EQ(token->WaitForExpiry(kNow), wait) << expiration;
    EXPECT_EQ(tokencleaner::PlanDeletion(*token, kNow).has_value(), wait == 0s) << expiration;
    EXPECT_EQ(bootstrapsigner::MaySign(*token, kNow), wait > 0s) << expiration;
  }
}

class TokenCleanerTest : public fakes::PassesTest {
 protected:
  TokenCleanerTest() : PassesTest(tokencleaner::Define()) {}

  // Those that follow when the first meets a conflict, and the Secret is now `live`.
  std::vector<fakes::SeenRequest> Deletions(const std::string& live) {
    const std::string secrets = "/api/v1/namespaces/kube-system/secrets";
    Answer("GET", secrets, fakes::ListReply({TokenJson("never")}));
    Answer("GET", secrets + '/', {.body = live});
    Answer("DELETE", secrets, {.body = "{}"});
    server_.Once("DELETE", fakes::ErrorReply(409));
    Lead();
    return server_.Seen("DELETE");
  }
};

TEST_F(TokenCleanerTest, DeletesTheNewerVersionIfThatHasExpiredToo) {
  const auto deletions = Deletions(TokenJson("never", "2"));
  ASSERT_EQ(deletions.size(), 2U);
  EXPECT_TRUE(deletions[1].body.contains(R"("resourceVersion":"2")"));
}

TEST_F(TokenCleanerTest, SparesANamesakeOfAnotherType) {
  EXPECT_EQ(Deletions(TokenJson("never", "2", "Opaque")).size(), 1U);
}

TEST(BootstrapSigner, LeavesDataWithoutAKubeconfig) {
  const api::StringMap data{{"jws-kubeconfig-abcdef", "stale"}};
  EXPECT_EQ(bootstrapsigner::PlanData(data, {}).value(), data);
  EXPECT_EQ(bootstrapsigner::PlanData(data.With("kubeconfig", ""), {}).value(),
            (api::StringMap{{"kubeconfig", ""}}));
}

}  // namespace
}  // namespace skiff::controller
