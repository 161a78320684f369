#include <gtest/gtest.h>

#include <fstream>

#include "pkg/base/strings.h"
#include "pkg/controller/identity/legacytokens/controller.h"
#include "pkg/controller/identity/roleaggregation/controller.h"
#include "pkg/controller/identity/root_ca.h"
#include "pkg/controller/identity/rootca/controller.h"
#include "pkg/controller/identity/tokens/controller.h"
#include "test/fakes/passes.h"

namespace skiff::controller {
namespace {

constexpr std::string_view kCertificate = R"(-----BEGIN CERTIFICATE-----
MIIBLDCB36ADAgECAhRdjJ/J+zMt1LfFSEIjlzzydkwfjDAFBgMrZXAwDDEKMAgG
A1UEAwwBYTAeFw0yNjEyMjYxMjU2MDhaFw0yNzAxMjUxMjU2MDhaMAwxCjAIBgNV
BAMMAWEwKjAFBgMrZXADIQCekSt87fTduerEPf7W419lrgbwIqxiNF9JIyhEatyQ
OKNTMFEwHQYDVR0OBBYEFJZcUOEsYBWl5xyGlatJd7nOVRr4MB8GA1UdIwQYMBaA
FJZcUOEsYBWl5xyGlatJd7nOVRr4MA8GA1UdEwEB/wQFMAMBAf8wBQYDK2VwA0EA
fDErAGBQpDu/czgUF52roF27hhZ3TYTX7E0fOFD49teL20l6WaH0HEZmIZekpDiq
riaJ3jNHOr43HWlYnMzeAw==
-----END CERTIFICATE-----
)";

TEST(RootCaPlan, CreatesEvenWithoutACaButThenRepairsNothing) {
  using enum rootca::Write;
  const std::vector<std::tuple<api::StringMap, bool, Symbol, rootca::Write>> cases{
      {{{"ca.crt", "A"}}, true, "A", kNone},
      {{{"ca.crt", "A"}}, false, "A", kRepair},
      {{{"ca.crt", "B"}}, true, "A", kRepair},
      {{{"ca.crt", "A"}, {"x", ""}}, true, "A", kRepair},
      {{}, true, "A", kRepair},
      {{{"ca.crt", "B"}, {"x", ""}}, false, "", kNone},
  };
  for (const auto& [data, described, ca, write] : cases) {
    api::RootCaConfigMap map;
    map.data = data;
    map.has_description = described;
    EXPECT_EQ(rootca::Plan(&map, ca), write);
    EXPECT_EQ(rootca::Plan(nullptr, ca), kCreate);
  }
}

TEST(TokenSecret, IsCompleteWithAnyCaWhereWeHaveNone) {
  const std::vector<std::tuple<std::string, Symbol, bool>> cases{
      {R"({"token":"eA==","namespace":"eA==","ca.crt":"QQ=="})", "A", true},
      {R"({"token":"eA==","namespace":"eA==","ca.crt":"QQ=="})", "QQ==", false},
      {R"({"token":"eA==","namespace":"eA==","ca.crt":"QQ=="})", "", true},
      {R"({"token":null,"namespace":"eA=="})", "", false},
      {R"({"token":"eA==","namespace":""})", "", false},
  };
  for (const auto& [data, ca, complete] : cases) {
    const std::string json = StrCat(R"({"metadata":{"name":"a"},"data":)", data, '}');
    EXPECT_EQ(tokens::IsComplete(*api::Decode<api::TokenSecret>({.bytes = json}).value(), ca),
              complete)
        << data << ca;
  }
}

TEST(LegacyTokenPlan, CountsWholeDaysAndSparesWhatItCannotRead) {
  using enum legacytokens::Step;
  const Time cutoff = ParseTime("2029-03-01T00:00:01Z").value();
  const std::vector<std::tuple<std::optional<Symbol>, Symbol, legacytokens::Step>> cases{
      {std::nullopt, "", kInvalidate},
      {"2029-02-28", "", kInvalidate},
      {"2029-03-01", "", kNone},
      {"", "2020-01-01", kNone},
      {"2020-02-30", "2020-01-01", kNone},
      {"2020-1-1", "2020-01-01", kNone},
      {std::nullopt, "2029-02-28", kDelete},
      {std::nullopt, "2029-03-01", kNone},
      {std::nullopt, "9999-12-31", kNone},
      {std::nullopt, "soon", kInvalidate},
  };
  for (const auto& [last_used, invalid_since, step] : cases) {
    api::TokenSecret secret;
    secret.last_used = last_used;
    secret.invalid_since = invalid_since;
    EXPECT_EQ(legacytokens::Plan(secret, cutoff), step) << last_used.value_or("") << invalid_since;
    secret.meta.deletion_time = cutoff;
    EXPECT_EQ(legacytokens::Plan(secret, cutoff), kNone);
    secret.meta.deletion_time.reset();
    secret.creation_time = cutoff;
    EXPECT_EQ(legacytokens::Plan(secret, cutoff), kNone);
  }
}

TEST(Aggregate, TakesAllOthersForAnEmptySelectorAndRefusesAnUnknownOperator) {
  const auto role = [](const Symbol& name) {
    auto made = std::make_shared<api::ClusterRole>();
    made->meta.name = name;
    made->rules = {{.verbs = {name}}};
    return made;
  };
  const auto total = role("total");
  total->selectors.resize(1);
  const std::vector<api::Ptr<api::ClusterRole>> all{role("a"), total, role("Z")};
  EXPECT_EQ(roleaggregation::Aggregate(*total, all).value(),
            (std::vector<api::PolicyRule>{{.verbs = {"Z"}}, {.verbs = {"a"}}}));
  total->selectors.push_back({.requirements = {{.key = "size", .op = "Gt"}}});
  EXPECT_FALSE(roleaggregation::Aggregate(*total, all));
}

class RootCaTest : public testing::Test {
 protected:
  RootCaTest() { settings_.Set(kRootCaFile, {path_}); }

  void Write(std::string_view text) { std::ofstream(path_) << text; }

  const std::string path_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  settings::Values settings_;
  fakes::SelfSteppingClock clock_;
};

TEST_F(RootCaTest, AdoptsOnlyASoundBundleThatHasStoodForASecond) {
  const std::string one(kCertificate);
  Write(one);
  ASSERT_TRUE(RootCa::Check(settings_).ok());
  RootCa ca(settings_, clock_);
  const std::string two = one + one;
  const std::string three = two + one;
  std::string adopted;
  for (const std::string& text : {two.substr(0, two.size() - 40), two.substr(0, two.size() - 40),
                                  std::string(), std::string(), two, three, three, three}) {
    Write(text);
    adopted += '.';
    const workqueue::Outcome next = ca.Follow([&] { adopted += '!'; });
    EXPECT_EQ(std::holds_alternative<workqueue::Settled>(next), adopted.contains('!'));
    clock_.Step(1s);
    EXPECT_EQ(ca.Get(), adopted.contains('!') ? three : one);
  }
  EXPECT_EQ(adopted, ".......!.");
  Write("");
  EXPECT_EQ(RootCa(settings_, clock_).Get(), three) << "a controller that is made anew";
}

TEST_F(RootCaTest, DropsOnlyTheByteOrderMarksThatWouldHideACertificate) {
  const std::string mark = "\xEF\xBB\xBF";
  const std::string one(kCertificate);
  const std::string windows = Join(Split(one, '\n'), "\r\n");
  const std::vector<std::pair<std::string, std::string>> cases{
      {mark + one, one},
      {mark + one + one, one + one},
      {one + mark + one, one + one},
      {mark + windows, windows},
      {mark + "# ours\n" + one, mark + "# ours\n" + one},
  };
  int files = 0;
  for (const auto& [saved, published] : cases) {
    const std::string path = StrCat(path_, ++files);
    std::ofstream(path) << saved;
    settings::Values from_file;
    from_file.Set(kRootCaFile, {path});
    EXPECT_EQ(RootCa(from_file, clock_).Get(), published);
    settings::Values from_kubeconfig;
    from_kubeconfig.Set(kKubeconfigCa, saved);
    EXPECT_EQ(RootCa(from_kubeconfig, clock_).Get(), published);
  }
}

TEST_F(RootCaTest, NeverPublishesAPrivateKey) {
  const std::string with_key =
      StrCat(kCertificate, "-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\n");
  Write(with_key);
  EXPECT_TRUE(RootCa::Check(settings_).message().contains("holds a private key"));

  Write(kCertificate);
  RootCa ca(settings_, clock_);
  Write(with_key);
  for (int looks = 0; looks < 2; ++looks) {
    clock_.Step(std::get<workqueue::Revisit>(ca.Follow([] { ADD_FAILURE(); })).delay);
  }
  EXPECT_EQ(ca.Get(), kCertificate);

  settings::Values from_kubeconfig;
  from_kubeconfig.Set(kKubeconfigCa, with_key);
  EXPECT_EQ(RootCa(from_kubeconfig, clock_).Get(), "");
}

TEST_F(RootCaTest, ANewLeaderDoesNotPublishWhatItReadAsAStandby) {
  Write(kCertificate);
  RootCa ca(settings_, clock_);
  const std::string newer = StrCat("# newer\n", kCertificate);
  Write(newer);
  fakes::FakeWorld world;
  std::stop_source stop;
  ControlLoop loop(world.context, {.name = "test"}, 1, nullptr);
  const auto watch = ca.Start(loop, stop.get_token());
  stop.request_stop();
  EXPECT_EQ(ca.Get(), newer);
}

class LegacySweep : public fakes::PassesTest {
 protected:
  LegacySweep() : PassesTest(legacytokens::Define()) {
    Tracked("2028-12-31");  // The last day that has ended a year ago.
    Answer("GET", "/api/v1/secrets", fakes::ListReply({Secret("a", "1"), Secret("b", "other")}));
    Answer("GET", kAccount, {.body = R"({"metadata":{"name":"robot","namespace":"shop","uid":"1"},
                                         "secrets":[{"name":"a"},{"name":"b"}]})"});
    Answer("GET", kPods, fakes::ListReply({}));
  }

  void Tracked(std::string_view since) {
    Answer("GET", "/api/v1/namespaces/kube-system/configmaps/",
           {.body = StrCat(R"({"metadata":{"uid":"1","name":)",
                           R"("kube-apiserver-legacy-service-account-token-tracking"},)",
                           R"("data":{"since":")", since, R"("}})")});
  }

  static std::string Secret(std::string_view name, std::string_view account_uid) {
    const Json annotations = Json::Object(
        {{api::kAccountNameAnnotation, "robot"}, {api::kAccountUidAnnotation, account_uid}});
    return Json::Object({{"metadata", Json::Object({{"name", name},
                                                    {"namespace", "shop"},
                                                    {"uid", name},
                                                    {"resourceVersion", "7"},
                                                    {"annotations", annotations}})}})
        .text();
  }

  static constexpr std::string_view kAccount = "/api/v1/namespaces/shop/serviceaccounts/robot";
  static constexpr std::string_view kPods = "/api/v1/namespaces/shop/pods";
};

TEST_F(LegacySweep, ReadsOnceAndMarksOnlyTheVersionThatItJudged) {
  ASSERT_EQ(Lead(), (fakes::Lines{"GET robot", "GET pods", "PATCH a"}));
  EXPECT_EQ(server_.Writes().front().body,
            R"({"metadata":{"uid":"a","resourceVersion":"7",)"
            R"("labels":{"kubernetes.io/legacy-token-invalid-since":"2030-01-01"}}})");
}

TEST_F(LegacySweep, WaitsUntilUseHasBeenTrackedForTheWholePeriod) {
  Tracked("2029-01-01");
  EXPECT_EQ(Lead(), fakes::Lines());
}

TEST_F(LegacySweep, SparesASecretWhoseAccountCannotBeRead) {
  Answer("GET", kAccount, fakes::ErrorReply(500));
  EXPECT_EQ(Lead(), fakes::Lines{"GET robot"});
}

TEST_F(LegacySweep, SparesASecretWhosePodsCannotBeRead) {
  Answer("GET", kPods, fakes::ErrorReply(404));
  EXPECT_EQ(Lead(), (fakes::Lines{"GET robot", "GET pods"}));
}

}  // namespace
}  // namespace skiff::controller
