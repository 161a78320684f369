#include "pkg/client/kubeconfig.h"

#include <unistd.h>

#include <filesystem>
#include <system_error>
#include <vector>

#include "pkg/base/base64.h"
#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/client/credentials.h"
#include "pkg/client/exec_plugin.h"
#include "pkg/client/http_transport.h"
#include "pkg/client/kubeconfig_file.h"
#include "pkg/client/kubeconfig_reload.h"
#include "pkg/client/url.h"

namespace skiff::client {
namespace {

using kubeconfig::Cluster;
using kubeconfig::Text;
using kubeconfig::User;

constexpr std::string_view kExecV1 = "client.authentication.k8s.io/v1";
constexpr std::string_view kExecV1beta1 = "client.authentication.k8s.io/v1beta1";

// What a kubeconfig is used in.
struct Surroundings {
  const Environment& environment;
  Clock& clock;
  bool has_terminal = false;
};

std::string Variable(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

// A credential may have been pasted where its path belongs, so a long name of no file is not
// quoted.
Status FileError(const Text& path, const Status& error) {
  constexpr size_t kPlainNameBytes = 32;
  constexpr size_t kPlainPathBytes = 128;
  const std::filesystem::path file(path.value);
  std::error_code ignored;
  const bool plain =
      file.filename().native().size() < kPlainNameBytes &&
      (path.value.size() < kPlainPathBytes || std::filesystem::exists(file.parent_path(), ignored));
  return plain || std::filesystem::exists(file, ignored) ? error.In(path.place)
                                                         : path.Refuse("names no file");
}

// Empty where neither form is given.
Result<std::string> LoadPem(const kubeconfig::Pem& pem) {
  if (!pem.given()) return std::string();
  if (pem.has_data && pem.path.given()) return pem.path.Refuse("give this or its -data, not both");
  Result<std::string> text = pem.has_data ? pem.data.value : ReadFile(pem.path.value);
  if (!text) return FileError(pem.path, text.error());
  if (!text->contains("-----BEGIN ")) {
    return pem.source().Refuse(pem.has_data ? "is not base64 of PEM"
                                            : pem.path.value + " holds no PEM");
  }
  return text;
}

Status SetTrust(const Cluster& cluster, Config& config) {
  const Text& authority = cluster.authority.source();
  if (cluster.authority.given() && cluster.skip_tls_verify) {
    return authority.Refuse("cannot be combined with insecure-skip-tls-verify");
  }
  Result<std::string> pem = LoadPem(cluster.authority);
  if (!pem) return pem.error();
  config.ca_pem = std::move(*pem);
  config.tls_server_name = cluster.tls_server_name.value;
  config.skip_tls_verify = cluster.skip_tls_verify;
  if (config.ca_pem.empty()) return {};
  // Only here is it known which key to blame for a damaged certificate.
  return MakeHttpTransport(config).status().In(authority.place);
}

Status SetProxy(const Cluster& cluster, const Environment& environment, Config& config) {
  if (cluster.proxy_url.given()) {
    Result<Url> proxy = ParseProxyUrl(cluster.proxy_url.value);
    if (proxy) config.proxy = std::move(*proxy);
    return proxy.status().In(cluster.proxy_url.place);
  }
  Result<std::optional<Url>> proxy = ProxyFromEnvironment(config.server, environment);
  if (proxy) config.proxy = std::move(*proxy);
  return proxy.status();
}

Status SetImpersonation(const User& user, Config& config) {
  auto headers = user.impersonation;
  if (user.as.given()) headers.emplace(headers.begin(), "Impersonate-User", user.as);
  for (const auto& [name, text] : headers) {
    if (!user.as.given()) return text.Refuse("needs a user to impersonate, in `as`");
    if (EscapeControls(text.value) != text.value) return text.Refuse("has a control character");
    config.impersonation.emplace_back(name, text.value);
  }
  return {};
}

// What `user` gives in itself and in its files.
Result<Credential> LoadCredential(const User& user) {
  Credential credential;
  if (user.token.given()) {
    Result<std::string> token = CleanToken(user.token.value);
    if (!token) return token.error().In(user.token.place);
    credential.token = std::move(*token);
  } else if (user.token_file.given()) {
    Result<std::string> token = ReadTokenFile(user.token_file.value);
    if (!token) return FileError(user.token_file, token.error());
    credential.token = std::move(*token);
  }

  if (user.certificate.given() != user.key.given()) {
    return user.key.given() ? user.key.source().Refuse("needs a client-certificate")
                            : user.certificate.source().Refuse("needs a client-key");
  }
  Result<std::string> certificate = LoadPem(user.certificate);
  if (!certificate) return certificate.error();
  Result<std::string> key = LoadPem(user.key);
  if (!key) return key.error();
  credential.certificate_pem = std::move(*certificate);
  credential.key_pem = std::move(*key);
  if (Status usable = CheckClientCertificate(credential); !usable.ok()) {
    return usable.In(user.certificate.source().place);
  }
  return credential;
}

Json DescribeCluster(const Cluster& cluster, const Config& config) {
  Json json = Json::Object({{"server", cluster.server.value}});
  if (!config.tls_server_name.empty()) json.Set("tls-server-name", config.tls_server_name);
  if (config.skip_tls_verify) json.Set("insecure-skip-tls-verify", true);
  if (!config.ca_pem.empty()) json.Set("certificate-authority-data", EncodeBase64(config.ca_pem));
  if (cluster.proxy_url.given()) json.Set("proxy-url", cluster.proxy_url.value);
  if (cluster.disable_compression) json.Set("disable-compression", true);
  if (cluster.plugin_config) json.Set("config", *cluster.plugin_config);
  return json;
}

Result<ExecPlugin> LoadPlugin(const kubeconfig::Exec& exec, const Surroundings& around) {
  if (exec.api_version.value != kExecV1 && exec.api_version.value != kExecV1beta1) {
    return exec.api_version.Refuse(StrCat("must be ", kExecV1, " or ", kExecV1beta1));
  }
  if (!exec.command.given()) return exec.command.Refuse("is missing");
  const Text& mode = exec.interactive_mode;
  if ((mode.given() || exec.api_version.value == kExecV1) && mode.value != "Never" &&
      mode.value != "IfAvailable" && mode.value != "Always") {
    return mode.Refuse("must be Never, IfAvailable or Always");
  }
  if (mode.value == "Always" && !around.has_terminal) {
    return mode.Refuse("must be Never or IfAvailable: a plugin gets no terminal here");
  }
  ExecPlugin plugin{.api_version = exec.api_version.value,
                    .command = exec.command.value,
                    .environment = around.environment,
                    .install_hint = exec.install_hint.value,
                    .interactive = around.has_terminal && mode.value != "Never"};
  for (const Text& arg : exec.args) plugin.args.push_back(arg.value);
  for (const auto& [name, value] : exec.environment) {
    if (!name.given()) return name.Refuse("is missing");
    plugin.environment[name.value] = value.value;
  }
  return plugin;
}

Status SetCredentials(const Cluster& cluster, const User& user, const Surroundings& around,
                      Config& config) {
  if (user.obsolete_key) {
    return Invalid("is obsolete and not supported: use a token, a client certificate or exec")
        .In(*user.obsolete_key);
  }
  Result<Credential> credential = LoadCredential(user);
  if (!credential) return credential.error();
  if (*credential != Credential()) {
    config.credentials = StoredCredentials(std::move(*credential),
                                           {.token = user.token_file.value,
                                            .certificate = user.certificate.path.value,
                                            .key = user.key.path.value},
                                           around.clock);
  } else if (user.exec) {
    Result<ExecPlugin> plugin = LoadPlugin(*user.exec, around);
    if (!plugin) return plugin.error();
    if (user.exec->provide_cluster_info) plugin->cluster = DescribeCluster(cluster, config);
    config.credentials = ExecCredentials(std::move(*plugin), around.clock);
  }
  return {};
}

Result<Config> Connect(const Cluster& cluster, const User& user, const Surroundings& around) {
  if (!cluster.server.given()) return cluster.server.Refuse("is missing");
  Result<Url> server = ParseServerUrl(cluster.server.value);
  if (!server) return server.error().In(cluster.server.place);
  if (!cluster.server.value.contains("://") &&
      (cluster.authority.given() || cluster.skip_tls_verify)) {
    return cluster.server.Refuse("must start with https://");
  }
  Config config{.server = std::move(*server)};
  Status status = SetTrust(cluster, config);
  if (status.ok()) status = SetProxy(cluster, around.environment, config);
  if (status.ok()) status = SetCredentials(cluster, user, around, config);
  if (status.ok()) status = SetImpersonation(user, config);
  if (!status.ok()) return status;
  return config;
}

template <class Entry>
Result<Entry> Find(const std::map<std::string, Entry>& entries, const Text& name,
                   std::string_view kind) {
  if (!name.given()) return name.Refuse("is missing");
  if (const auto found = entries.find(name.value); found != entries.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto& entry : entries) names.push_back(entry.first);
  const std::string near = NearestMatch(name.value, names);
  return name.Refuse(EscapeControls(StrCat("there is no ", kind, " named \"", name.value, '"',
                                           near.empty() ? "" : "; is it \"" + near + "\"?")));
}

Result<CommandConfig> UseCurrentContext(const kubeconfig::File& file, const std::string& master,
                                        const Surroundings& around) {
  // `master` stands in for a missing context or cluster.
  const Result<kubeconfig::Context> context =
      master.empty() || file.current_context.given()
          ? Find(file.contexts, file.current_context, "context")
          : kubeconfig::Context();
  if (!context) return context.error();
  Result<Cluster> cluster = master.empty() || file.clusters.contains(context->cluster.value)
                                ? Find(file.clusters, context->cluster, "cluster")
                                : Cluster();
  if (!cluster) return cluster.error();
  if (!master.empty()) cluster->server = {.value = master, .place = "--master"};

  const Result<User> user = Find(file.users, context->user, "user");
  Result<Config> config = Connect(*cluster, user.value_or(User()), around);
  if (!config) return config.error();
  // Plain HTTP carries no credentials, so it needs no user.
  if (!user && context->user.given() && config->server.tls) return user.error();
  return CommandConfig{.config = std::move(*config),
                       .ns = context->ns.given() ? context->ns.value : "default"};
}

Result<Config> LoadInCluster(const DaemonFlags& flags, Clock& clock) {
  std::string host = Variable(flags.environment, "KUBERNETES_SERVICE_HOST");
  const std::string port = Variable(flags.environment, "KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return Invalid(
        "no cluster to talk to: give --kubeconfig or --master, or run in a pod, where "
        "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are set. KUBECONFIG and "
        "~/.kube/config are not read");
  }
  if (host.contains(':')) host = StrCat('[', host, ']');
  const auto secret = [&](std::string_view name) -> Text {
    return {.value = StrCat(flags.pod_secrets, '/', name), .place = "in-cluster configuration"};
  };
  return Connect({.server = {.value = StrCat("https://", host, ':', port),
                             .place = "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT"},
                  .authority = {.path = secret("ca.crt")}},
                 {.token_file = secret("token")},
                 {.environment = flags.environment, .clock = clock});
}

Result<LoadedKubeconfig> LoadFile(const DaemonFlags& flags, Clock& clock) {
  const Result<kubeconfig::File> file = flags.kubeconfig.empty()
                                            ? kubeconfig::File{.empty = false}
                                            : kubeconfig::Read(flags.kubeconfig);
  if (!file) return file.error();
  if (file->empty) return Invalid(flags.kubeconfig + ": the file is empty");
  Result<CommandConfig> chosen =
      UseCurrentContext(*file, flags.master, {.environment = flags.environment, .clock = clock});
  if (!chosen) return chosen.error();
  const Text cluster = Find(file->contexts, file->current_context, "context")
                           .value_or(kubeconfig::Context())
                           .cluster;
  return LoadedKubeconfig{
      .config = std::move(chosen->config),
      .named_server = Find(file->clusters, cluster, "cluster").value_or(Cluster()).server.value};
}

Result<std::vector<std::string>> FilesToMerge(const CommandFlags& flags) {
  if (!flags.kubeconfig.empty()) return std::vector{flags.kubeconfig};
  const std::string list = Variable(flags.environment, "KUBECONFIG");
  const std::string home = Variable(flags.environment, "HOME") + "/.kube/config";
  std::vector<std::string> paths;
  for (const std::string_view path :
       list.empty() ? std::vector<std::string_view>{home} : Split(list, ':')) {
    std::error_code ignored;  // Reading the file reports it.
    if (std::filesystem::status(path, ignored).type() != std::filesystem::file_type::not_found) {
      paths.emplace_back(path);
    }
  }
  if (!paths.empty()) return paths;
  return Invalid(list.empty()
                     ? StrCat("no kubeconfig at ", home, ": give --kubeconfig or set KUBECONFIG")
                     : StrCat("no file of KUBECONFIG exists: ", list));
}

}  // namespace

Environment ProcessEnvironment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

Result<Config> LoadConfig(const DaemonFlags& flags, Clock& clock) {
  if (flags.kubeconfig.empty() && flags.master.empty()) return LoadInCluster(flags, clock);
  return LoadAndFollow(flags.kubeconfig, [flags, &clock] { return LoadFile(flags, clock); }, clock);
}

Result<CommandConfig> LoadCommandConfig(const CommandFlags& flags, Clock& clock) {
  const Result<std::vector<std::string>> paths = FilesToMerge(flags);
  if (!paths) return paths.error();
  kubeconfig::File merged{.current_context = {.value = flags.context, .place = "--context"}};
  // The first to define a name wins.
  for (const std::string& path : *paths) {
    Result<kubeconfig::File> file = kubeconfig::Read(path);
    if (!file) return file.error();
    if (!merged.current_context.given()) merged.current_context = file->current_context;
    merged.contexts.merge(file->contexts);
    merged.clusters.merge(file->clusters);
    merged.users.merge(file->users);
  }
  return UseCurrentContext(
      merged, "",
      {.environment = flags.environment, .clock = clock, .has_terminal = flags.has_terminal});
}

}  // namespace skiff::client
