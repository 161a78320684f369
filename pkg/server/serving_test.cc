#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "pkg/base/random.h"
#include "pkg/server/connection_threads.h"
#include "pkg/server/health.h"
#include "pkg/server/options.h"
#include "pkg/server/tls.h"
#include "pkg/settings/value_text.h"
#include "test/fakes/fake_clock.h"

namespace skiff::server {
namespace {

TEST(HealthTest, SpeaksKubernetesFormat) {
  const std::vector<Route> routes = HealthRoutes("readyz", [] {
    return std::vector<Check>{{.name = "a"}, {.name = "b", .status = Failed("not\nsynced")}};
  });
  const std::vector<std::tuple<std::string, Query, int, std::string>> cases = {
      {"/readyz",
       {},
       500,
       "[+]a ok\n[-]b failed: " + EscapeControls("not\nsynced") + "\nreadyz check failed\n"},
      {"/readyz", {{"exclude", "b"}}, 200, "ok"},
      {"/readyz",
       {{"exclude", "b"}, {"exclude", "c"}, {"verbose", ""}},
       200,
       "[+]a ok\n[+]b excluded: ok\nwarn: some health checks cannot be excluded: no matches for "
       "\"c\"\nreadyz check passed\n"},
      {"/readyz/a", {}, 200, "ok"},
      {"/readyz/b", {}, 500, "internal server error: " + EscapeControls("not\nsynced") + "\n"},
      {"/readyz/c", {}, 404, NotFound().body},
  };
  for (const auto& [path, query, code, body] : cases) {
    const Reply reply =
        routes.at(PathMatches(routes[0].pattern, path) ? 0 : 1).handler(path, query);
    EXPECT_EQ(reply.code, code) << path;
    EXPECT_EQ(reply.body, body);
  }
}

Result<Options> FromFlag(std::string_view flag, std::string_view text) {
  settings::Values values;
  for (const settings::AnySetting& setting : Settings()) {
    if (setting.row.flag == flag)
      values.SetAny(setting, settings::ParseValue(setting, text).value());
  }
  return OptionsFrom(values);
}

TEST(OptionsTest, ErrorsNameTheFlag) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"bind-address", "localhost"},
      {"tls-cert-file", "alone.crt"},
      {"tls-private-key-file", "alone.key"},
      {"tls-cipher-suites", "TLS_BEST"},
      {"tls-cipher-suites", "TLS_RSA_WITH_NULL_SHA"},
      {"authorization-always-allow-paths", "/a*/b"},
  };
  for (const auto& [flag, text] : cases) {
    EXPECT_TRUE(FromFlag(flag, text).status().message().contains("--" + flag)) << flag;
  }
}

TEST(OptionsTest, TranslatesVersionsAndCipherSuites) {
  EXPECT_EQ(OptionsFrom({})->tls.min_version, TLS1_2_VERSION);
  EXPECT_EQ(FromFlag("tls-min-version", "VersionTLS13")->tls.min_version, TLS1_3_VERSION);
  EXPECT_EQ(FromFlag("tls-cipher-suites", "TLS_AES_128_GCM_SHA256")->tls.min_version,
            TLS1_3_VERSION);
  EXPECT_EQ(FromFlag("tls-cipher-suites",
                     "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305,TLS_RSA_WITH_RC4_128_SHA,"
                     "TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
                ->tls.ciphers,
            "ECDHE-RSA-CHACHA20-POLY1305:ECDHE-ECDSA-AES128-GCM-SHA256");
}

class TlsTest : public testing::Test {
 protected:
  TlsTest() { options_.cert_dir = testing::TempDir() + "/" + NewUuid(); }
  ~TlsTest() override { std::filesystem::remove_all(options_.cert_dir); }

  std::string File(std::string_view ending) const {
    return StrCat(options_.cert_dir, "/kube-controller-manager.", ending);
  }
  void Save(std::string_view ending, std::string_view text) const {
    std::ofstream(File(ending)) << text;
  }

  fakes::FakeClock clock_;
  TlsOptions options_ = OptionsFrom({})->tls;
};

TEST_F(TlsTest, KeepsItsOwnCertificateAcrossStartsAndItsKeyPrivate) {
  ASSERT_TRUE(ServingCertificates::Load(options_, clock_));
  const std::string first = ReadFile(File("crt")).value();
  ASSERT_TRUE(ServingCertificates::Load(options_, clock_));
  EXPECT_EQ(ReadFile(File("crt")).value(), first);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(File("key")).permissions(),
            perms::owner_read | perms::owner_write);
}

TEST_F(TlsTest, ServesTheOldPairUntilTheNewOneIsWhole) {
  const auto tls = ServingCertificates::Load(options_, clock_).value();
  const TlsContext first = tls->Default();
  const KeyPair next = MakeSelfSigned({.common_name = "next"}, clock_.WallNow()).value();
  Save("crt", next.certificate_pem);
  clock_.Step(1s);
  EXPECT_EQ(tls->Default(), first);
  EXPECT_TRUE(ServingCertificates::Load(options_, clock_)
                  .status()
                  .message()
                  .contains("the key is not the certificate's"));
  Save("key", next.key_pem);
  clock_.Step(1s);
  EXPECT_NE(tls->Default(), first);
}

TEST_F(TlsTest, ChoosesACertificateByTheNameThatIsAskedFor) {
  std::filesystem::create_directories(options_.cert_dir);
  const auto add = [&](const std::string& common_name, const settings::List& names) {
    const KeyPair pair = MakeSelfSigned({.common_name = common_name}, clock_.WallNow()).value();
    Save(common_name + ".crt", pair.certificate_pem);
    Save(common_name + ".key", pair.key_pem);
    options_.named.push_back({{File(common_name + ".crt")}, {File(common_name + ".key")}, names});
  };
  add("wild", {"*.A.test"});
  add("exact", {"x.a.test", "10.0.0.1"});
  add("late", {"x.a.test"});
  add("own.b.test", {});
  add("*.b.test", {});
  const auto certificates = ServingCertificates::Load(options_, clock_).value();
  const auto subject = [](const TlsContext& context) -> std::string {
    if (!context) return "default";
    std::array<char, 64> text{};
    return X509_NAME_oneline(X509_get_subject_name(SSL_CTX_get0_certificate(context.get())),
                             text.data(), text.size());
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"X.a.test", "/CN=exact"},
      {"y.a.test", "/CN=wild"},
      {"z.y.a.test", "default"},
      {"a.test", "default"},
      {"exact", "default"},
      {"", "default"},
      {"own.b.test", "/CN=own.b.test"},
      {"y.b.test", "/CN=*.b.test"},
  };
  for (const auto& [name, wanted] : cases) {
    EXPECT_EQ(subject(certificates->ForName(name)), wanted) << name;
  }
  EXPECT_EQ(subject(certificates->ForAddress("10.0.0.1")), "/CN=exact");
  EXPECT_EQ(subject(certificates->ForAddress("127.0.0.1")), "default");

  Save("late.key", "");
  const Status broken = ServingCertificates::Load(options_, clock_).status();
  EXPECT_TRUE(broken.message().starts_with("--tls-sni-cert-key: " + File("late.crt"))) << broken;
}

TEST(CertificatesTest, ReadsPemAsEditorsSaveItAndRefusesTheRest) {
  const KeyPair pair = MakeSelfSigned({.common_name = "a"}, fakes::FakeClock::kStart).value();
  const std::string& pem = pair.certificate_pem;
  for (const std::string& text :
       {"\xEF\xBB\xBF" + pem, Join(Split(pem, '\n'), "\r\n"), "# a note\n" + pair.key_pem + pem,
        pem.substr(0, pem.size() - 1)}) {
    EXPECT_EQ(ParseCertificates(text).value_or(Chain()).size(), 1U) << text;
  }
  for (const std::string& text : {std::string(), pair.key_pem, pem + pem.substr(0, 200)}) {
    EXPECT_FALSE(ParseCertificates(text)) << text;
  }
  EXPECT_FALSE(ParsePrivateKey(pem));
}

TEST(ConnectionThreadsTest, StopsTheOldestToMakeRoomAndAllAtTheEnd) {
  std::array<std::atomic<bool>, 3> ended{};
  {
    ConnectionThreads threads(2);
    for (std::atomic<bool>& flag : ended) {
      EXPECT_FALSE(ended[0]);
      ASSERT_TRUE(threads.Start([&flag](const std::stop_token& stop) {
        WaitForStop(stop);
        flag = true;
      }));
    }
    EXPECT_TRUE(ended[0]);
    EXPECT_FALSE(ended[2]);
  }
  EXPECT_TRUE(ended[1] && ended[2]);
}

}  // namespace
}  // namespace skiff::server
