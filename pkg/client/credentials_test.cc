#include "pkg/client/credentials.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/client/credentials_test.h"
#include "pkg/client/exec_plugin.h"
#include "pkg/client/service_account.h"
#include "pkg/client/tls_context.h"
#include "test/fakes/fake_world.h"

namespace skiff::client {
namespace {

TEST(TlsContextTest, ReadsBundlesAsEditorsSaveThemAndNamesADamagedOne) {
  const Credential good = NewClientCertificate();
  const std::string& pem = good.certificate_pem;
  const auto complaint = [](const std::string& ca, const Credential& credential) {
    return std::string(MakeTlsContext({.ca_pem = ca}, credential).status().message());
  };
  const std::string saved = "\xEF\xBB\xBF" + Join(Split(pem + pem, '\n'), "\r\n");
  EXPECT_EQ(complaint(saved, {.certificate_pem = saved, .key_pem = good.key_pem}), "");

  const std::string damaged = pem + pem.substr(0, 200);
  EXPECT_TRUE(
      complaint(damaged, good).starts_with("the certificate authority: a certificate is damaged"));
  EXPECT_TRUE(complaint(pem, {.certificate_pem = damaged, .key_pem = good.key_pem})
                  .starts_with("the client certificate: a certificate is damaged"));
  EXPECT_TRUE(
      complaint(pem, {.certificate_pem = pem, .key_pem = pem}).starts_with("the client key: "));
}

class RenewingTest : public testing::Test {
 protected:
  fakes::FakeClock clock;
  std::atomic<int> fetches = 0;
  std::function<Status(const std::stop_token&)> obstacle;
  std::shared_ptr<CredentialSource> source = RenewingCredentials(
      [this](const std::stop_token& stop) -> Result<Grant> {
        const int number = ++fetches;
        if (Status status = obstacle ? obstacle(stop) : Status(); !status.ok()) return status;
        return Grant{.credential = {.token = StrCat(number)}, .renew_after = 40s, .valid_for = 60s};
      },
      clock);
};

TEST_F(RenewingTest, FetchesWhenDueAndAfterItsOwnRejection) {
  EXPECT_EQ(TokenOf(*source), "1");
  clock.Step(39s);
  EXPECT_EQ(TokenOf(*source), "1");
  clock.Step(1s);
  EXPECT_EQ(TokenOf(*source), "2");
  source->Rejected({.token = "1"});
  EXPECT_EQ(TokenOf(*source), "2");
  source->Rejected({.token = "2"});
  EXPECT_EQ(TokenOf(*source), "3");
}

TEST_F(RenewingTest, OutlastsAFailureUntilItExpiresAndHidesItsCode) {
  EXPECT_EQ(TokenOf(*source), "1");
  obstacle = [](const std::stop_token&) { return Status(ApiError{.code = 404, .message = "no"}); };
  clock.Step(59s);
  EXPECT_EQ(TokenOf(*source), "1");
  clock.Step(1s);
  EXPECT_EQ(TokenOf(*source), "no");
  EXPECT_FALSE(source->Get({}).status().IsNotFound());
  EXPECT_EQ(fetches, 3);
  obstacle = nullptr;
  clock.Step(1s);
  EXPECT_EQ(TokenOf(*source), "4");
}

TEST_F(RenewingTest, WaitersShareOneFetchAndCanLeave) {
  std::latch answer(1);
  obstacle = [&](const std::stop_token&) {
    answer.wait();
    return Status();
  };
  std::vector<std::jthread> requests(4);
  for (std::jthread& request : requests) {
    request = std::jthread([&] { EXPECT_EQ(TokenOf(*source), "1"); });
  }
  EXPECT_TRUE(fakes::Eventually([&] { return fetches == 1; }));
  std::stop_source leave;
  leave.request_stop();
  EXPECT_EQ(source->Get(leave.get_token()).status().fault(), Fault::kCancelled);
  answer.count_down();
}

TEST_F(RenewingTest, ACancelledFetchFailsNobodyElse) {
  obstacle = [&](const std::stop_token&) { return fetches == 1 ? Cancelled() : Status(); };
  EXPECT_EQ(source->Get({}).status().fault(), Fault::kCancelled);
  EXPECT_EQ(TokenOf(*source), "2");
}

TEST(StoredCredentials, FollowsATokenFileButNotItsDamage) {
  fakes::FakeClock clock;
  const ScratchFolder folder;
  const auto source = StoredCredentials({}, {.token = folder.Write("token", "one\r\n")}, clock);
  const auto first = source->Get({}).value();
  clock.Step(1min);
  EXPECT_EQ(source->Get({}).value(), first);

  folder.Write("token", "two");
  EXPECT_EQ(TokenOf(*source), "one");
  clock.Step(1min);
  EXPECT_EQ(TokenOf(*source), "two");
  for (const auto& [text, token] : {std::pair("", "two"), {"a\nb", "two"}, {" three ", "three"}}) {
    folder.Write("token", text);
    source->Rejected({.token = "two"});
    EXPECT_EQ(TokenOf(*source), token);
  }
}

TEST(StoredCredentials, TakesANewCertificateOnlyWithItsKey) {
  fakes::FakeClock clock;
  const ScratchFolder folder;
  const Credential old = NewClientCertificate();
  const Credential fresh = NewClientCertificate();
  const auto source = StoredCredentials(old,
                                        {.certificate = folder.Write("crt", fresh.certificate_pem),
                                         .key = folder.Write("key", old.key_pem)},
                                        clock);
  EXPECT_TRUE(*source->Get({}).value() == old);
  folder.Write("key", fresh.key_pem);
  clock.Step(1min);
  EXPECT_TRUE(*source->Get({}).value() == fresh);
}

class ExecTest : public testing::Test {
 protected:
  // In `script`, `say STATUS` prints an ExecCredential, and $1 is a scratch file.
  std::shared_ptr<CredentialSource> Plugin(std::string_view script) {
    constexpr std::string_view kSay =
        R"(say() { printf '{"apiVersion":"v","kind":"ExecCredential","status":{%s}}' "$1"; }; )";
    return ExecCredentials({.api_version = "v",
                            .command = "sh",
                            .args = {"-c", StrCat(kSay, script), "sh", scratch},
                            .environment = ProcessEnvironment()},
                           clock);
  }

  fakes::FakeClock clock;
  ScratchFolder folder;
  std::string scratch = folder.Write("scratch", "");
};

TEST_F(ExecTest, RunsAgainOnlyWhenItsCredentialExpires) {
  const auto source = Plugin(
      R"sh(printf x >>"$1"; say '"expirationTimestamp":"2030-01-01T01:00:00Z","token":"'"$(cat "$1")"'"')sh");
  EXPECT_EQ(TokenOf(*source), "x");
  clock.Step(59min);
  EXPECT_EQ(TokenOf(*source), "x");
  clock.Step(1min);
  EXPECT_EQ(TokenOf(*source), "xx");
}

TEST_F(ExecTest, TakesACertificate) {
  const Credential pair = NewClientCertificate();
  const Json status = Json::Object(
      {{"clientCertificateData", pair.certificate_pem}, {"clientKeyData", pair.key_pem}});
  folder.Write(
      "scratch",
      Json::Object({{"apiVersion", "v"}, {"kind", "ExecCredential"}, {"status", status}}).text());
  EXPECT_TRUE(*Plugin(R"(cat "$1")")->Get({}).value() == pair);
}

TEST_F(ExecTest, SaysWhatWentWrongWithoutQuotingTheOutput) {
  for (const auto& [script, error] : std::vector<std::pair<std::string, std::string>>{
           {R"(say '"token":"secret"'; exit 3)", "exited with code 3"},
           {"kill -KILL $$", "was ended by signal 9"},
           {"echo secret", "printed no ExecCredential of v in JSON"},
           {R"(say '"token":"secret"' | sed s/v/w/)", "printed no ExecCredential of v in JSON"},
           {"say", "printed no token and no certificate"},
           {R"(say '"token":"secret\r\nHeader: x"')", "a token is one line of printable ASCII"},
           {R"(say '"clientKeyData":"secret"')",
            "printed only one of clientCertificateData and clientKeyData"},
           {R"(say '"token":"secret","expirationTimestamp":"soon"')",
            "printed an expirationTimestamp that is not RFC 3339"},
           {"yes secret", "printed more than 1 MiB"}}) {
    EXPECT_EQ(TokenOf(*Plugin(script)), "exec plugin sh: " + error);
  }
  EXPECT_EQ(TokenOf(*ExecCredentials({.command = "/absent", .install_hint = "Get it.\n"}, clock)),
            "exec plugin /absent: No such file or directory: Get it.");
}

TEST_F(ExecTest, AHungPluginIsKilledAtTheLimitOrOnAStop) {
  for (const bool stopped : {false, true}) {
    folder.Write("scratch", "");
    const auto source = Plugin(R"(echo $$ >"$1"; exec sleep 1000)");
    Status status;
    std::jthread request([&](const std::stop_token& stop) { status = source->Get(stop).status(); });
    EXPECT_TRUE(fakes::Eventually([&] { return ReadFile(scratch)->ends_with('\n'); }));
    if (stopped) {
      request.request_stop();
    } else {
      clock.Step(kExecTimeLimit);
    }
    request.join();
    EXPECT_TRUE(status.message().contains(stopped ? "cancelled" : "did not finish")) << status;
    EXPECT_FALSE(std::filesystem::exists(StrCat("/proc/", Trim(*ReadFile(scratch)))));
  }
}

TEST_F(ExecTest, ThePluginInheritsNoDescriptorAndNoSignalSetting) {
  const int descriptor = open(scratch.c_str(), O_RDONLY);
  EXPECT_EQ(TokenOf(*Plugin(StrCat("test ! -e /dev/fd/", descriptor, R"( && say '"token":"ok"')"))),
            "ok");
  close(descriptor);

  const auto disposition = std::signal(SIGPIPE, SIG_IGN);
  std::jthread([&] {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    EXPECT_EQ(TokenOf(*Plugin("kill -TERM $$")), "exec plugin sh: was ended by signal 15");
    EXPECT_EQ(TokenOf(*Plugin("kill -PIPE $$")), "exec plugin sh: was ended by signal 13");
  }).join();
  EXPECT_EQ(std::signal(SIGPIPE, disposition), SIG_IGN);
}

class ServiceAccountTest : public testing::Test {
 protected:
  void Grants(std::string_view token, Duration lifetime = 1h) {
    const Time expiry = world.clock.WallNow() + std::chrono::floor<Time::duration>(lifetime);
    const Json status =
        Json::Object({{"token", token}, {"expirationTimestamp", FormatTime(expiry)}});
    world.server->On("POST " + accounts + "/robot/token",
                     {.body = Json::Object({{"status", status}}).text()});
  }

  const std::string accounts = "/api/v1/namespaces/kube-system/serviceaccounts";
  fakes::FakeWorld world;
  Config config =
      AsServiceAccount({.ca_pem = "roots", .impersonation = {{"Impersonate-User", "x"}}}, "robot",
                       world.client, world.clock);
};

TEST_F(ServiceAccountTest, CreatesTheAccountAndIsNobodyElse) {
  EXPECT_TRUE(world.server->Seen().empty());
  world.server->On("GET ", fakes::ErrorReply(404, "robot"));
  world.server->On("POST ", fakes::ErrorReply(409));
  Grants("one");
  EXPECT_TRUE(*config.credentials->Get({}).value() == Credential{.token = "one"});
  EXPECT_TRUE(config.impersonation.empty());
  EXPECT_EQ(config.ca_pem, "roots");
  const std::vector<fakes::SeenRequest> writes = world.server->Writes();
  ASSERT_EQ(writes.size(), 2);
  EXPECT_TRUE(writes[0].body.contains(R"("name":"robot")"));
  EXPECT_TRUE(writes[1].body.contains(R"("spec":{"expirationSeconds":3600})"));
}

TEST_F(ServiceAccountTest, RenewsAtFourFifthsOfTheLifetimeThatItGot) {
  world.server->On("GET ", {.body = "{}"});
  Grants("one", 10min);
  EXPECT_EQ(TokenOf(*config.credentials), "one");
  Grants("two");
  world.clock.Step(479s);
  EXPECT_EQ(TokenOf(*config.credentials), "one");
  world.clock.Step(1s);
  EXPECT_EQ(TokenOf(*config.credentials), "two");
}

TEST_F(ServiceAccountTest, AFailureNamesTheAccount) {
  world.server->On("GET ", {.body = "{}"});
  for (const fakes::FakeReply& reply :
       {fakes::ErrorReply(403), fakes::FakeReply{.body = R"({"status":{"token":"secret")"},
        fakes::FakeReply{.body = R"({"status":{"token":"secret"}})"},
        fakes::FakeReply{.body = "{}"}}) {
    world.server->On("POST ", reply);
    world.clock.Step(1s);
    const std::string error = TokenOf(*config.credentials);
    EXPECT_TRUE(error.starts_with("no token for the ServiceAccount kube-system/robot: ")) << error;
    EXPECT_FALSE(error.contains("secret"));
  }
}

}  // namespace
}  // namespace skiff::client
