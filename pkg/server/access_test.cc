#include <gtest/gtest.h>

#include "pkg/server/authenticator.h"
#include "pkg/server/authorizer.h"
#include "test/fakes/fake_world.h"

namespace skiff::server {
namespace {

using fakes::ErrorReply;
using fakes::FakeReply;
using Headers = std::multimap<std::string, std::string>;

constexpr const char* kTokenReviews = "POST /apis/authentication.k8s.io/v1/tokenreviews";
constexpr const char* kAccessReviews = "POST /apis/authorization.k8s.io/v1/subjectaccessreviews";

FakeReply Review(std::string_view status) {
  return {.code = 201, .body = StrCat(R"({"status":)", status, "}")};
}

std::string SelfSigned(const Subject& subject) {
  return MakeSelfSigned(subject, fakes::FakeClock::kStart).value().certificate_pem;
}

class AuthenticatorTest : public testing::Test {
 protected:
  AuthenticatorTest() {
    world_.server->On(kTokenReviews, [](const fakes::SeenRequest& request) {
      if (!request.body.contains(R"("token":"good")")) return Review("{}");
      return Review(
          R"({"authenticated":true,"user":{"username":"tess","uid":"7","groups":["g"],"extra":{"k":["v"]}}})");
    });
  }

  Status Publish(std::string_view allowed_names) {
    const Json data = Json::Object({{"client-ca-file", client_},
                                    {"requestheader-client-ca-file", proxy_ + unlisted_proxy_},
                                    {"requestheader-allowed-names", allowed_names},
                                    {"requestheader-group-headers", R"(["X-Team"])"}});
    return LookUp({.body = Json::Object({{"data", data}}).text()});
  }

  Status LookUp(const FakeReply& reply) {
    world_.server->On(
        "GET /api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", reply);
    return trust_.LookUp(world_.client.rest(), {});
  }

  Result<User> Authenticate(const std::string& certificate, const Headers& headers) {
    const Request request{.headers = headers,
                          .client_chain = ParseCertificates(certificate).value_or(Chain())};
    return authenticator_.Authenticate(request, {});
  }

  // "name: groups", or "refused".
  std::string Who(const std::string& certificate, const Headers& headers = {}) {
    const Result<User> user = Authenticate(certificate, headers);
    return user ? StrCat(user->name, ": ", Join(user->groups, ",")) : "refused";
  }

  const std::string anonymous_ = "system:anonymous: system:unauthenticated";
  const Headers token_ = {{"authorization", "Bearer good"}};
  const std::string client_ = SelfSigned({.common_name = "carl", .organisations = {"a", "b"}});
  const std::string proxy_ = SelfSigned({.common_name = "front"});
  const std::string unlisted_proxy_ = SelfSigned({.common_name = "side"});
  fakes::FakeWorld world_;
  fakes::SelfSteppingClock clock_;
  TrustSource trust_{
      {.proxy = {.username_headers = {"X-Remote-User"}, .extra_prefixes = {"X-Remote-Extra-"}}},
      clock_};
  Authenticator authenticator_{trust_, &world_.client.rest(), 10s, clock_};
};

TEST_F(AuthenticatorTest, FirstMatchDecides) {
  ASSERT_TRUE(Publish(R"(["front"])").ok());
  const std::string stranger = SelfSigned({.common_name = "carl"});
  const Headers forwarded = {{"x-remote-user", "pia"}, {"x-team", "t"}, {"x-team", "u"}};
  const std::vector<std::tuple<std::string, Headers, std::string>> cases = {
      {"", {}, anonymous_},
      {"", forwarded, anonymous_},
      {"", token_, "tess: g,system:authenticated"},
      {"", {{"authorization", "bEaReR good"}}, "tess: g,system:authenticated"},
      {"", {{"authorization", "Bearer bad"}}, "refused"},
      {"", {{"authorization", "Bearer"}}, anonymous_},
      {"", {{"authorization", "Basic good"}}, anonymous_},
      {client_, {}, "carl: a,b,system:authenticated"},
      {client_, token_, "carl: a,b,system:authenticated"},
      {client_, forwarded, "carl: a,b,system:authenticated"},
      {proxy_, forwarded, "pia: t,u,system:authenticated"},
      {proxy_, {}, "refused"},
      {unlisted_proxy_, forwarded, "refused"},
      {stranger, forwarded, "refused"},
      {stranger, token_, "tess: g,system:authenticated"},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [certificate, headers, expected] = cases[i];
    EXPECT_EQ(Who(certificate, headers), expected) << "case " << i;
  }
}

TEST_F(AuthenticatorTest, PassesOnUidAndExtra) {
  ASSERT_TRUE(Publish("[]").ok());
  EXPECT_EQ(Authenticate("", token_).value(), (User{.name = "tess",
                                                    .uid = "7",
                                                    .groups = {"g", "system:authenticated"},
                                                    .extra = {{"k", {"v"}}}}));
  const Headers forwarded = {{"x-remote-user", "pia"}, {"x-remote-extra-a%2fb%", "c"}};
  EXPECT_EQ(Authenticate(unlisted_proxy_, forwarded).value().extra.at("a/b%").front(), "c");
}

TEST_F(AuthenticatorTest, RefusesAnExpiredCertificate) {
  ASSERT_TRUE(Publish("[]").ok());
  clock_.Step(366 * 24h);
  EXPECT_EQ(Who(client_), "refused");
}

TEST_F(AuthenticatorTest, PublishedCasHoldUntilTheConfigMapIsKnownToBeGone) {
  EXPECT_FALSE(Publish("front").ok());  // Unreadable names must not mean any name.
  EXPECT_EQ(Who(unlisted_proxy_, {{"x-remote-user", "pia"}}), anonymous_);
  ASSERT_TRUE(Publish("[]").ok());
  EXPECT_FALSE(LookUp(ErrorReply(503)).ok());
  EXPECT_TRUE(Who(client_).starts_with("carl"));
  EXPECT_TRUE(LookUp(ErrorReply(404)).ok());
  EXPECT_EQ(Who(client_), anonymous_);
}

TEST_F(AuthenticatorTest, RemembersAnswersButNoFailure) {
  world_.server->Once(kTokenReviews,
                      {.code = 400, .body = R"({"kind":"Status","message":"no good"})"});
  const Result<User> failed = Authenticate("", token_);
  ASSERT_FALSE(failed);
  EXPECT_FALSE(failed.error().message().contains("good"));
  for (const Duration wait : {0s, 9s}) {
    clock_.Step(wait);
    EXPECT_TRUE(Authenticate("", token_));
    EXPECT_FALSE(Authenticate("", {{"authorization", "Bearer bad"}}));
  }
  EXPECT_EQ(world_.server->Seen(kTokenReviews).size(), 3U);
  clock_.Step(1s);
  world_.server->On(kTokenReviews, ErrorReply(403));
  EXPECT_FALSE(Authenticate("", token_));
}

TEST_F(AuthenticatorTest, SendsAFailedReviewAgainButNoRefusedOne) {
  world_.server->Once(kTokenReviews, ErrorReply(403));
  EXPECT_FALSE(Authenticate("", token_));
  world_.server->Once(kTokenReviews, ErrorReply(500));
  world_.server->Once(kTokenReviews, {.code = 0, .ending = {Fault::kBroken, "cut"}});
  EXPECT_TRUE(Authenticate("", token_));
  EXPECT_EQ(world_.server->Seen(kTokenReviews).size(), 4U);
}

TEST_F(AuthenticatorTest, AVerdictStandsThroughFiveMinutesOfAnOutage) {
  ASSERT_TRUE(Authenticate("", token_));
  clock_.Step(290s);
  for (const FakeReply& outage :
       {ErrorReply(503), ErrorReply(429), FakeReply{.code = 0, .ending = {Fault::kTimeout, "late"}},
        FakeReply{.code = 0, .ending = {Fault::kUnreachable, "refused"}}}) {
    world_.server->On(kTokenReviews, outage);
    EXPECT_EQ(Who("", token_), "tess: g,system:authenticated");
    EXPECT_EQ(Who("", {{"authorization", "Bearer other"}}), "refused");
  }
  clock_.Step(5min - clock_.elapsed());
  EXPECT_EQ(Who("", token_), "refused");
}

TEST_F(AuthenticatorTest, ARejectionReplacesTheVerdictThatWouldStand) {
  ASSERT_TRUE(Authenticate("", token_));
  for (const FakeReply& reply : {Review("{}"), ErrorReply(503)}) {
    clock_.Step(10s);
    world_.server->On(kTokenReviews, reply);
    EXPECT_EQ(Who("", token_), "refused");
  }
}

TEST_F(AuthenticatorTest, LooksUpTheCasOnceAMinute) {
  ASSERT_TRUE(Publish("[]").ok());
  for (const size_t reads : {2U, 3U}) {
    EXPECT_TRUE(fakes::Eventually([&] { return trust_.Follow(world_.client.rest()) == 1min; }));
    EXPECT_EQ(world_.server->Seen("GET ").size(), reads);
    clock_.Step(1min);
  }
}

TEST_F(AuthenticatorTest, IgnoresTokensWithoutAnApiServer) {
  Authenticator alone(trust_, nullptr, 10s, clock_);
  EXPECT_EQ(alone.Authenticate({.headers = token_}, {}).value().name, "system:anonymous");
}

TEST(AuthorizerTest, WithoutAnApiServerAllowsOnlyOpenPathsAndMasters) {
  fakes::FakeClock clock;
  Authorizer authorizer({.always_allowed = {"/healthz", "/debug/*"}}, nullptr, clock);
  const std::vector<std::tuple<std::string, std::string, bool>> cases = {
      {"any", "/healthz", true},
      {"any", "/healthz/", false},
      {"any", "/healthzz", false},
      {"any", "/debug/a/b", true},
      {"any", "/debug", false},
      {"any", "/metrics", false},
      {"system:masters", "/metrics", true},
  };
  for (const auto& [group, path, allowed] : cases) {
    EXPECT_EQ(authorizer.Allows({.groups = {group}}, "get", path, {}).value(), allowed) << path;
  }
}

TEST(AuthorizerTest, OnlyAClearYesAllows) {
  fakes::FakeWorld world;
  fakes::SelfSteppingClock clock;
  const std::vector<std::pair<FakeReply, std::string>> cases = {
      {Review(R"({"allowed":true})"), "yes"},
      {Review(R"({"allowed":false})"), "no"},
      {Review(R"({"allowed":"true"})"), "no"},
      {Review(R"({"allowed":true,"denied":true})"), "no"},
      {Review("null"), "error"},
      {Review(R"({"allowed":true)"), "error"},
      {ErrorReply(403), "error"},
      {{.code = 0, .ending = {Fault::kUnreachable, "refused"}}, "error"},
  };
  for (const auto& [reply, expected] : cases) {
    Authorizer authorizer({}, &world.client.rest(), clock);
    world.server->On(kAccessReviews, reply);
    const Result<bool> allowed = authorizer.Allows({.name = "u"}, "get", "/metrics", {});
    EXPECT_EQ(allowed.transform([](bool yes) { return yes ? "yes" : "no"; }).value_or("error"),
              expected)
        << reply.body;
  }
}

TEST(AuthorizerTest, SendsTheWholeUserAndRemembersEachAnswerForItsOwnTime) {
  fakes::FakeWorld world;
  fakes::SelfSteppingClock clock;
  Authorizer authorizer({.allowed_ttl = 10s, .denied_ttl = 1s}, &world.client.rest(), clock);
  const User user{.name = "u\"", .uid = "1", .groups = {"g"}, .extra = {{"k", {"v"}}}};
  const auto allows = [&](std::string_view path) {
    return authorizer.Allows(user, "get", path, {}).value();
  };
  world.server->On(kAccessReviews, Review(R"({"allowed":false})"));
  EXPECT_FALSE(allows("/metrics"));
  EXPECT_TRUE(world.server->Seen().at(0).body.contains(
      R"("spec":{"user":"u\"","uid":"1","groups":["g"],"extra":{"k":["v"]},)"
      R"("nonResourceAttributes":{"path":"/metrics","verb":"get"}})"));

  world.server->Once(kAccessReviews, Review(R"({"allowed":true})"));
  EXPECT_FALSE(allows("/metrics"));
  clock.Step(1s);
  EXPECT_TRUE(allows("/metrics"));
  EXPECT_FALSE(allows("/configz"));
  clock.Step(9s);
  EXPECT_TRUE(allows("/metrics"));
  world.server->On(kAccessReviews, ErrorReply(503));
  clock.Step(1s);
  EXPECT_TRUE(allows("/metrics"));
  EXPECT_FALSE(allows("/configz"));
  world.server->On(kAccessReviews, Review(R"({"allowed":false})"));
  EXPECT_FALSE(allows("/metrics"));
}

}  // namespace
}  // namespace skiff::server
