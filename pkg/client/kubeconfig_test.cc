#include "pkg/client/kubeconfig.h"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/client/credentials_test.h"
#include "pkg/client/url.h"
#include "test/fakes/fake_clock.h"

namespace skiff::client {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

std::string Base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

// The cluster is on line 3, and the user on line 4.
std::string WithEntries(std::string_view user,
                        std::string_view cluster = "server: 'https://api.test'") {
  return StrCat("current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n",
                "clusters: [{name: c, cluster: {", cluster, "}}]\n", "users: [{name: u, user: {",
                user, "}}]\n");
}

class KubeconfigTest : public testing::Test {
 protected:
  Result<Config> Load(std::string_view text, std::string master = "") {
    return LoadConfig({.kubeconfig = folder.Write("config", text),
                       .master = std::move(master),
                       .environment = {}},
                      clock);
  }

  void ExpectRefusal(const std::string& text, const std::string& start) {
    const std::string error = Load(text).status().message();
    EXPECT_TRUE(error.starts_with(folder.path() + "/config" + start)) << error << "\n" << start;
    EXPECT_FALSE(error.contains("secret")) << error;
  }

  fakes::FakeClock clock;
  ScratchFolder folder;
  Credential pair = NewClientCertificate();
};

TEST_F(KubeconfigTest, ReadsAFileAsPeopleWriteIt) {
  const std::string plain = WithEntries("token: abc");
  const std::string by_hand = R"(---
shared: &shared
  server: https://API.test:443/  # A comment.
  insecure-skip-tls-verify: yes
current-context: "a:b"
contexts:
- {name: a:b, context: {cluster: 1, user: u, namespace: null}}
clusters:
- name: 1
  cluster:
    <<: *shared
    insecure-skip-tls-verify: no
users:
- name: unused
  user: {auth-provider: {name: oidc}, client-key: absent}
- name: u
  user:
    exec: null
    token: |
      abc
)";
  for (const std::string& text :
       {plain, by_hand, "\xEF\xBB\xBF" + plain, Join(Split(by_hand, '\n'), "\r\n"),
        Join(Split(by_hand, '\n'), "\r"), plain + "unknown: [1]\n"}) {
    const Result<Config> config = Load(text);
    ASSERT_TRUE(config) << config.error();
    EXPECT_EQ(config->server, (Url{.host = "api.test", .port = 443}));
    EXPECT_FALSE(config->skip_tls_verify);
    EXPECT_EQ(TokenOf(*config->credentials), "abc");
  }
}

TEST_F(KubeconfigTest, TakesCertificatesFromRelativeFilesOrInline) {
  folder.Write("pki/crt", pair.certificate_pem);
  folder.Write("token",
               "\xEF\xBB\xBF"
               "from-file\n");
  const Result<Config> config = Load(WithEntries(
      "token: inline, tokenFile: token, exec: {command: unused}, client-certificate: pki/crt, "
      "client-key-data: " +
          Base64(pair.key_pem),
      "server: 'https://a', tls-server-name: b, proxy-url: 'http://p:8', "
      "certificate-authority-data: " +
          Base64(pair.certificate_pem)));
  ASSERT_TRUE(config) << config.error();
  pair.token = "from-file";
  EXPECT_TRUE(*config->credentials->Get({}).value() == pair);
  EXPECT_EQ(config->ca_pem, pair.certificate_pem);
  EXPECT_EQ(config->tls_server_name, "b");
  EXPECT_EQ(config->proxy, (Url{.tls = false, .host = "p", .port = 8}));
}

TEST_F(KubeconfigTest, TakesUpARenewedCredentialWithinAMinuteOrAfterA401) {
  const auto source = Load(WithEntries("token: first")).value().credentials;
  folder.Write("config", WithEntries("token: second"));
  clock.Step(59s);
  EXPECT_EQ(TokenOf(*source), "first");
  clock.Step(1s);
  EXPECT_EQ(TokenOf(*source), "second");

  folder.Write("config",
               WithEntries(StrCat("client-certificate-data: ", Base64(pair.certificate_pem),
                                  ", client-key-data: ", Base64(pair.key_pem))));
  source->Rejected({.token = "second"});
  clock.Step(1s);
  EXPECT_TRUE(*source->Get({}).value() == pair);
}

TEST_F(KubeconfigTest, KeepsItsCredentialWhereverTheFileIsCutOff) {
  const std::string renewed = WithEntries("");
  const std::string whole =
      renewed.substr(0, renewed.find("users:")) + "users:\n- name: u\n  user:\n    token: second";
  for (size_t size = 0; size < whole.size(); ++size) {
    const auto source = Load(WithEntries("token: first")).value().credentials;
    folder.Write("config", whole.substr(0, size));
    for (int minute = 0; minute < 3; ++minute) {
      clock.Step(1min);
      if (const std::string token = TokenOf(*source); token != "first") {
        source->Rejected({.token = token});
        source->Rejected({.token = token});
      }
      clock.Step(1s);
      EXPECT_EQ(TokenOf(*source), "first") << size;
    }
    folder.Write("config", whole);
    clock.Step(1min);
    EXPECT_EQ(TokenOf(*source), "second") << size;
  }
}

TEST_F(KubeconfigTest, NeverGivesOneServerTheCredentialOfAnother) {
  const auto cluster = [](std::string_view server, const std::string& ca) {
    return StrCat("server: '", server, "', certificate-authority-data: ", Base64(ca));
  };
  const std::string ours = cluster("https://api.test", pair.certificate_pem);
  const std::string other_ca = NewClientCertificate().certificate_pem;
  for (const char* master : {"", "https://api.test"}) {
    const auto source = Load(WithEntries("token: first", ours), master).value().credentials;
    for (const std::string& text :
         {WithEntries("token: theirs", cluster("https://other.test", pair.certificate_pem)),
          WithEntries("token: theirs", cluster("https://api.test", other_ca)),
          WithEntries("token: theirs", ours + ", proxy-url: 'http://p:8'"),
          WithEntries("token: theirs", ours + ", tls-server-name: other"),
          WithEntries("token: theirs, as: humble", ours)}) {
      folder.Write("config", text);
      clock.Step(1min);
      EXPECT_EQ(TokenOf(*source), "first") << text;
    }
    folder.Write("config", WithEntries("token: second", cluster("https://api.test",
                                                                other_ca + pair.certificate_pem)));
    clock.Step(1min);
    EXPECT_EQ(TokenOf(*source), "second");
  }
}

TEST_F(KubeconfigTest, Impersonates) {
  EXPECT_EQ(Load(WithEntries("as: me, as-uid: 7, as-groups: [a, b], as-user-extra: {x/y: [z]}"))
                .value()
                .impersonation,
            (Pairs{{"Impersonate-User", "me"},
                   {"Impersonate-Uid", "7"},
                   {"Impersonate-Group", "a"},
                   {"Impersonate-Group", "b"},
                   {"Impersonate-Extra-x%2Fy", "z"}}));
}

TEST_F(KubeconfigTest, TellsAPluginItsArgumentsAndTheCluster) {
  const std::string script = folder.Write("bin/plugin", R"(#!/bin/sh
printf '%s|%s|%s' "$1" "$EXTRA" "$KUBERNETES_EXEC_INFO" >"$0.seen"
echo '{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential",'
echo '"status":{"token":"abc"}}'
)");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  const Result<Config> config = Load(
      WithEntries("exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: bin/plugin, "
                  "args: ['$HOME; x'], env: [{name: EXTRA, value: 1}], provideClusterInfo: true}"));
  ASSERT_TRUE(config) << config.error();
  EXPECT_EQ(TokenOf(*config->credentials), "abc");
  EXPECT_EQ(ReadFile(script + ".seen").value(),
            R"($HOME; x|1|{"apiVersion":"client.authentication.k8s.io/v1beta1",)"
            R"("kind":"ExecCredential","spec":{"interactive":false,)"
            R"("cluster":{"server":"https://api.test"}}})");
}

TEST_F(KubeconfigTest, NamesTheLineOfABadFile) {
  const std::string good = WithEntries("token: secret");
  for (const auto& [text, error] : Pairs{
           {"# nothing\n", ": the file is empty"},
           {"secret", ":1: expected keys and values"},
           {"a: b\nc: *secret", ":2: not valid YAML: the referenced anchor is not defined"},
           {"a: " + std::string(100'000, '['), ":1: not valid YAML: nested too deeply"},
           {"```yaml\n" + good + "```",
            ":1: not valid YAML: unknown token; line 1 is a Markdown fence"},
           {"&self {<<: *self}", ":1: merges too many maps"},
           {good + "apiVersion: v2", ":5: apiVersion: must be v1"},
           {good + "kind: Pod", ":5: kind: must be Config"},
           {good + good, ":5: repeats the key of line 1"},
           {"users: {secret: 1}", ":1: users: expected a list"},
           {"users:\n- name: a\n- name: a", ":3: users[1].name: a duplicate"},
           {"kind: Config", ":1: current-context: is missing"},
           {"current-context: prod\ncontexts: [{name: prd}]",
            R"(:1: current-context: there is no context named "prod"; is it "prd"?)"},
           {"current-context: c\ncontexts: [{name: c, context: {cluster: x}}]",
            ":2: contexts[0].context.cluster: there is no cluster"},
           {good.substr(0, good.find("users")), ":2: contexts[0].context.user: there is no user"},
       }) {
    ExpectRefusal(text, error);
  }
}

TEST_F(KubeconfigTest, NamesTheKeyOfABadCluster) {
  const std::string server = "server: 'https://a', ";
  const std::string damaged = Base64("-----BEGIN CERTIFICATE-----\nAAAA");
  folder.Write("empty", "");
  for (const auto& [cluster, error] : Pairs{
           {"", "server: is missing"},
           {"server: [a]", "server: expected text"},
           {"server: 'https://me:secret@a'", "server: a user name"},
           {"server: 'a:6443', certificate-authority: x", "server: must start with https://"},
           {server + "insecure-skip-tls-verify: 2", "insecure-skip-tls-verify: expected true or"},
           {server + "proxy-url: 'ftp://me:secret@p'", "proxy-url: the scheme ftp is not"},
           {server + "certificate-authority: absent",
            "certificate-authority: " + folder.path() + "/absent: No such file"},
           {server + "certificate-authority: empty",
            "certificate-authority: " + folder.path() + "/empty holds no PEM"},
           {server + "certificate-authority-data: '?'",
            "certificate-authority-data: is not base64"},
           {StrCat(server, "certificate-authority-data: ", damaged),
            "certificate-authority-data: "},
           {server + "certificate-authority: a, certificate-authority-data: b",
            "certificate-authority: give this or its -data"},
           {server + "certificate-authority: a, insecure-skip-tls-verify: true",
            "certificate-authority: cannot be combined"},
       }) {
    ExpectRefusal(WithEntries("", cluster), ":3: clusters[0].cluster." + error);
  }
}

TEST_F(KubeconfigTest, IgnoresLeftoversBesideACredential) {
  for (const char* user :
       {"token: abc, username: admin, password: old", "token: abc, client-key: absent",
        "auth-provider: {name: oidc, config: {id-token: abc}}"}) {
    EXPECT_EQ(TokenOf(*Load(WithEntries(user)).value().credentials), "abc") << user;
  }
}

TEST_F(KubeconfigTest, NamesTheKeyOfABadUser) {
  const std::string exec = "exec: {apiVersion: client.authentication.k8s.io/v1, ";
  const std::string certificate = "client-certificate-data: " + Base64(pair.certificate_pem);
  for (const auto& [user, error] : Pairs{
           {R"(token: "secret\nX: y")", "token: a token is one line"},
           {"tokenFile: secret" + std::string(40, 'x'), "tokenFile: names no file"},
           {"password: secret", "password: is obsolete"},
           {"auth-provider: {name: gcp}", "auth-provider: is obsolete"},
           {certificate, "client-certificate-data: needs a client-key"},
           {certificate + ", client-key-data: secret", "client-key-data: is not base64 of PEM"},
           {certificate + ", client-key-data: " + Base64(NewClientCertificate().key_pem),
            "client-certificate-data: "},
           {"as-groups: [a]", "as-groups[0]: needs a user"},
           {R"(as: "a\nb")", "as: has a control character"},
           {"exec: {apiVersion: v9}", "exec.apiVersion: must be"},
           {exec + "interactiveMode: Never}", "exec.command: is missing"},
           {exec + "command: x}", "exec.interactiveMode: must be Never, IfAvailable or Always"},
           {exec + "command: x, interactiveMode: Always}", "exec.interactiveMode: must be"},
       }) {
    ExpectRefusal(WithEntries(user), ":4: users[0].user." + error);
  }
}

TEST_F(KubeconfigTest, MasterReplacesTheServerAndNothingElse) {
  const Config both = Load(WithEntries("token: abc"), "https://other:1").value();
  EXPECT_EQ(both.server.HostAndPort(), "other:1");
  EXPECT_EQ(TokenOf(*both.credentials), "abc");
  const Config alone = LoadConfig({.master = "127.0.0.1:8080"}, clock).value();
  EXPECT_EQ(alone.server, (Url{.tls = false, .host = "127.0.0.1", .port = 8080}));
  EXPECT_EQ(alone.credentials, nullptr);
  EXPECT_TRUE(LoadConfig({.master = "a b"}, clock).status().message().starts_with("--master: "));
}

TEST_F(KubeconfigTest, WithoutFlagsTheDaemonUsesOnlyItsPod) {
  DaemonFlags flags{.environment = {{"KUBECONFIG", folder.Write(".kube/config", WithEntries(""))},
                                    {"HOME", folder.path()}},
                    .pod_secrets = folder.path()};
  EXPECT_TRUE(LoadConfig(flags, clock).status().message().contains("give --kubeconfig"));
  flags.environment = {{"KUBERNETES_SERVICE_HOST", "fd00::1"}, {"KUBERNETES_SERVICE_PORT", "443"}};
  folder.Write("ca.crt", pair.certificate_pem);
  EXPECT_TRUE(LoadConfig(flags, clock).status().message().contains("No such file"));

  folder.Write("token", "one");
  const Config config = LoadConfig(flags, clock).value();
  EXPECT_EQ(config.server, (Url{.host = "fd00::1", .port = 443}));
  EXPECT_EQ(config.ca_pem, pair.certificate_pem);
  EXPECT_EQ(TokenOf(*config.credentials), "one");
  folder.Write("token", "two");
  clock.Step(1min);
  EXPECT_EQ(TokenOf(*config.credentials), "two");
}

TEST_F(KubeconfigTest, ACommandFindsAndMergesFilesAsKubectlDoes) {
  const auto chosen = [&](const CommandFlags& flags) {
    const Result<CommandConfig> found = LoadCommandConfig(flags, clock);
    return found ? StrCat(TokenOf(*found->config.credentials), ' ', found->ns)
                 : found.error().message();
  };
  const std::string home = folder.Write(".kube/config", WithEntries("token: home"));
  folder.Write("more/token", "first");
  const std::string first =
      folder.Write("more/config",
                   "users: [{name: u, user: {tokenFile: token}}]\n"
                   "contexts: [{name: shop, context: {cluster: c, user: u, namespace: shop}}]");
  const Environment listed{
      {"HOME", folder.path()},
      {"KUBECONFIG", StrCat("/absent::", folder.Write("empty", ""), ':', first, ':', home)}};

  EXPECT_EQ(chosen({.environment = {{"HOME", folder.path()}}}), "home default");
  EXPECT_EQ(chosen({.environment = listed}), "first default");
  EXPECT_EQ(chosen({.context = "shop", .environment = listed}), "first shop");
  EXPECT_EQ(chosen({.kubeconfig = home, .environment = listed}), "home default");
  EXPECT_EQ(chosen({.context = "shap", .environment = listed}),
            R"(--context: there is no context named "shap"; is it "shop"?)");
  EXPECT_EQ(chosen({.environment = {{"KUBECONFIG", "/absent"}}}),
            "no file of KUBECONFIG exists: /absent");
}

TEST(Url, IsParsedOrRefused) {
  EXPECT_EQ(ParseServerUrl("HTTPS://[::1]:6443/k8s/c-1/").value(),
            (Url{.host = "::1", .port = 6443, .path = "/k8s/c-1"}));
  EXPECT_EQ(ParseProxyUrl("me:p%40ss%@proxy").value(),
            (Url{.tls = false, .host = "proxy", .port = 80, .userinfo = "me:p@ss%"}));
  EXPECT_EQ(
      ParseProxyUrl("SOCKS5://proxy/").value(),
      (Url{.tls = false, .host = "proxy", .port = 1080, .proxy_scheme = ProxyScheme::kSocks5}));
  EXPECT_EQ(ParseProxyUrl("https://proxy").value(),
            (Url{.host = "proxy", .port = 443, .proxy_scheme = ProxyScheme::kHttps}));
  EXPECT_FALSE(ParseServerUrl("socks5://a"));
  for (const char* bad : {"", "https://", "ftp://a", "https://a:0", "https://a:65536",
                          "https://a:x", "https://a b", "https://a/b c", "https://a/?x",
                          "https://::1", "https://[a]", "https://[::1", "https://a/\r\nb"}) {
    EXPECT_FALSE(ParseServerUrl(bad)) << bad;
  }
}

TEST(Url, ProxyVariablesApplyUnlessTheServerIsExempt) {
  const auto proxied = [](const std::string& server, const std::string& no_proxy) {
    return ProxyFromEnvironment(ParseServerUrl(server).value(),
                                {{"https_proxy", "p:1"}, {"NO_PROXY", no_proxy}})
        .value()
        .has_value();
  };
  for (const auto& [server, no_proxy] : Pairs{{"https://api.test", ""},
                                              {"https://api.test", "pi.test,.api.test,,/"},
                                              {"https://api.test", "api.test:80"},
                                              {"https://10.128.0.1", "10.0.0.0/9,0.1,::/0"},
                                              {"https://10.0.0.1", "10.0.0.0/33"}}) {
    EXPECT_TRUE(proxied(server, no_proxy)) << server << " " << no_proxy;
  }
  for (const auto& [server, no_proxy] : Pairs{{"http://api.test", ""},
                                              {"https://localhost", ""},
                                              {"https://127.1.2.3", ""},
                                              {"https://[::1]", ""},
                                              {"https://api.test", "*"},
                                              {"https://api.test", "other, TEST"},
                                              {"https://api.test", "*.test:443"},
                                              {"https://10.127.0.1", "10.0.0.0/9"},
                                              {"https://[fd00::1]", "fd00:0::1"}}) {
    EXPECT_FALSE(proxied(server, no_proxy)) << server << " " << no_proxy;
  }
  EXPECT_EQ(ProxyFromEnvironment({.host = "a"}, {{"HTTPS_PROXY", "ftp://p"}}).status().message(),
            "HTTPS_PROXY: the scheme ftp is not supported: use http, https or socks5");
}

}  // namespace
}  // namespace skiff::client
