#include "pkg/server/options.h"

#include <arpa/inet.h>
#include <glog/logging.h>
#include <openssl/ssl.h>

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::server {
namespace {

using settings::List;
using settings::Path;
using settings::Setting;

constexpr Setting<std::string> kBindAddress{
    {.flag = "bind-address",
     .key = "secureServing.bindAddress",
     .preset = "0.0.0.0",
     .help = "The IP address of the secure port. 0.0.0.0 and :: mean all, of both families."}};
constexpr Setting<int> kPort{
    {.flag = "secure-port",
     .key = "secureServing.bindPort",
     .preset = "10257",
     .help = "The HTTPS port for health checks and metrics. 0 turns it off.",
     .min = 0,
     .max = 65535}};
constexpr Setting<bool> kSharePort{
    {.flag = "permit-port-sharing",
     .key = "secureServing.permitPortSharing",
     .preset = "false",
     .help =
         "Bind with `SO_REUSEPORT`, so that a successor can start while this process listens."}};
constexpr Setting<bool> kShareAddress{
    {.flag = "permit-address-sharing",
     .key = "secureServing.permitAddressSharing",
     .preset = "false",
     .help =
         "Bind with `SO_REUSEADDR`, so that a restart need not wait for old connections to time "
         "out. On Linux that is done even without this."}};
constexpr Setting<Path> kCertFile{
    {.flag = "tls-cert-file",
     .key = "secureServing.tlsCertFile",
     .help = "The serving certificate, then any intermediates. Reloaded when it changes."}};
constexpr Setting<Path> kKeyFile{{.flag = "tls-private-key-file",
                                  .key = "secureServing.tlsPrivateKeyFile",
                                  .help = "The key of the serving certificate."}};
constexpr Setting<settings::CertificateList> kNamedCertificates{
    {.flag = "tls-sni-cert-key",
     .key = "secureServing.tlsSNICertKeys",
     .help = "A certificate and its key, for clients that ask for one of the given names, or else "
             "of its own: `a.crt,a.key:a.test,*.b.test`. Repeat the flag for each."}};
constexpr Setting<Path> kCertDir{
    {.flag = "cert-dir",
     .key = "secureServing.certDir",
     .help = "Where to keep the self-signed certificate. Without it, that stays in memory."}};
constexpr Setting<std::string> kMinVersion{
    {.flag = "tls-min-version",
     .key = "secureServing.tlsMinVersion",
     .preset = "VersionTLS12",
     .help = "The oldest TLS version to accept.",
     .choices = "VersionTLS10,VersionTLS11,VersionTLS12,VersionTLS13"}};
constexpr Setting<List> kCipherSuites{
    {.flag = "tls-cipher-suites",
     .key = "secureServing.tlsCipherSuites",
     .help = "The cipher suites up to TLS 1.2, by their IANA names."}};

constexpr Setting<Path> kAuthenticationKubeconfig{
    {.flag = "authentication-kubeconfig",
     .key = "authentication.kubeconfig",
     .help =
         "For TokenReviews and the cluster's client CAs. In a pod, its own cluster by default."}};
constexpr Setting<bool> kSkipLookup{{.flag = "authentication-skip-lookup",
                                     .key = "authentication.skipLookup",
                                     .preset = "false",
                                     .help = "Do not read missing client CAs from the cluster."}};
constexpr Setting<Duration> kTokenTtl{{.flag = "authentication-token-webhook-cache-ttl",
                                       .key = "authentication.cacheTTL",
                                       .preset = "10s",
                                       .help = "How long to remember the answer to a TokenReview.",
                                       .min = 0}};
constexpr Setting<Path> kClientCa{
    {.flag = "client-ca-file",
     .key = "authentication.clientCAFile",
     .help = "The CAs of client certificates, whose CN is the user and each O a group."}};
constexpr Setting<Path> kProxyCa{{.flag = "requestheader-client-ca-file",
                                  .key = "authentication.requestHeader.clientCAFile",
                                  .help = "The CAs of proxies that may name the user in headers."}};
constexpr Setting<List> kProxyNames{
    {.flag = "requestheader-allowed-names",
     .key = "authentication.requestHeader.allowedNames",
     .help = "The common names that such a proxy may have. Empty allows any."}};
constexpr Setting<List> kUsernameHeaders{{.flag = "requestheader-username-headers",
                                          .key = "authentication.requestHeader.usernameHeaders",
                                          .preset = "x-remote-user",
                                          .help = "The headers in which a proxy names the user."}};
constexpr Setting<List> kUidHeaders{{.flag = "requestheader-uid-headers",
                                     .key = "authentication.requestHeader.uidHeaders",
                                     .help = "The headers in which a proxy gives the user's UID."}};
constexpr Setting<List> kGroupHeaders{
    {.flag = "requestheader-group-headers",
     .key = "authentication.requestHeader.groupHeaders",
     .preset = "x-remote-group",
     .help = "The headers in which a proxy names the user's groups."}};
constexpr Setting<List> kExtraPrefixes{
    {.flag = "requestheader-extra-headers-prefix",
     .key = "authentication.requestHeader.extraHeaderPrefixes",
     .preset = "x-remote-extra-",
     .help = "How the headers begin in which a proxy says more about the user."}};

constexpr Setting<Path> kAuthorizationKubeconfig{
    {.flag = "authorization-kubeconfig",
     .key = "authorization.kubeconfig",
     .help = "For SubjectAccessReviews. In a pod, its own cluster by default."}};
constexpr Setting<List> kAlwaysAllowed{
    {.flag = "authorization-always-allow-paths",
     .key = "authorization.alwaysAllowPaths",
     .preset = "/healthz,/readyz,/livez",
     .help = "The paths that need no authorisation. A trailing * makes one a prefix."}};
constexpr Setting<Duration> kAllowedTtl{{.flag = "authorization-webhook-cache-authorized-ttl",
                                         .key = "authorization.cacheAuthorizedTTL",
                                         .preset = "10s",
                                         .help = "How long to remember that a request was allowed.",
                                         .min = 0}};
constexpr Setting<Duration> kDeniedTtl{{.flag = "authorization-webhook-cache-unauthorized-ttl",
                                        .key = "authorization.cacheUnauthorizedTTL",
                                        .preset = "10s",
                                        .help = "How long to remember that a request was denied.",
                                        .min = 0}};

Status Refuse(const settings::Row& row, std::string_view value, std::string_view complaint) {
  return Invalid(StrCat("--", row.flag, ": \"", EscapeControls(value), "\" ", complaint));
}

bool IsIpAddress(const std::string& text) {
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

// OpenSSL's names of those that can be chosen: the suites of TLS 1.3 are always on.
Result<List> TranslateCipherSuites(const List& suites) {
  List names;
  for (const std::string& suite : suites) {
    const std::string full = suite.ends_with("_POLY1305") ? suite + "_SHA256" : suite;
    const std::string_view name = OPENSSL_cipher_name(full.c_str());
    if (suite.contains("_RC4_") || suite.contains("_3DES_")) {
      LOG(WARNING) << "--tls-cipher-suites: " << EscapeControls(suite) << " is never offered";
    } else if (name == "(NONE)" || suite.contains("_NULL_") || suite.contains("_anon_")) {
      return Refuse(kCipherSuites.row, suite, "is no supported cipher suite");
    } else if (suite.contains("_WITH_")) {
      names.emplace_back(name);
    }
  }
  return names;
}

Result<TlsOptions> TlsFrom(const settings::Values& values) {
  TlsOptions tls{.cert_file = values.Get(kCertFile).text,
                 .key_file = values.Get(kKeyFile).text,
                 .cert_dir = values.Get(kCertDir).text,
                 .named = values.Get(kNamedCertificates),
                 .min_version = TLS1_VERSION + (values.Get(kMinVersion).back() - '0'),
                 .ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1"};
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    return Invalid("--tls-cert-file and --tls-private-key-file must be given together");
  }
  const List suites = values.Get(kCipherSuites);
  const Result<List> names = TranslateCipherSuites(suites);
  if (!names) return names.error();
  if (!names->empty()) {
    tls.ciphers = Join(*names, ":");
  } else if (!suites.empty()) {
    tls.min_version = TLS1_3_VERSION;
  }
  return tls;
}

Result<List> AlwaysAllowedFrom(const settings::Values& values) {
  List patterns;
  for (const std::string& path : values.Get(kAlwaysAllowed)) {
    if (path.empty()) continue;
    if (path.find('*') < path.size() - 1) {
      return Refuse(kAlwaysAllowed.row, path, "may have a * only at its end");
    }
    patterns.push_back(path.starts_with('/') ? path : "/" + path);
  }
  return patterns;
}

}  // namespace

std::vector<settings::AnySetting> Settings() {
  return {kBindAddress,
          kPort,
          kSharePort,
          kShareAddress,
          kCertFile,
          kKeyFile,
          kNamedCertificates,
          kCertDir,
          kMinVersion,
          kCipherSuites,
          kAuthenticationKubeconfig,
          kSkipLookup,
          kTokenTtl,
          kClientCa,
          kProxyCa,
          kProxyNames,
          kUsernameHeaders,
          kUidHeaders,
          kGroupHeaders,
          kExtraPrefixes,
          kAuthorizationKubeconfig,
          kAlwaysAllowed,
          kAllowedTtl,
          kDeniedTtl};
}

Result<Options> OptionsFrom(const settings::Values& values) {
  std::string address = values.Get(kBindAddress);
  if (address.empty()) address = kBindAddress.row.preset;
  if (!IsIpAddress(address)) return Refuse(kBindAddress.row, address, "is no IP address");
  const Result<TlsOptions> tls = TlsFrom(values);
  if (!tls) return tls.error();
  const Result<List> always_allowed = AlwaysAllowedFrom(values);
  if (!always_allowed) return always_allowed.error();

  return Options{.bind_address = address,
                 .port = values.Get(kPort),
                 .share_port = values.Get(kSharePort),
                 .tls = *tls,
                 .authentication = {.kubeconfig = values.Get(kAuthenticationKubeconfig).text,
                                    .skip_lookup = values.Get(kSkipLookup),
                                    .token_ttl = values.Get(kTokenTtl),
                                    .client_ca_file = values.Get(kClientCa).text,
                                    .proxy_ca_file = values.Get(kProxyCa).text,
                                    .proxy = {.allowed_names = values.Get(kProxyNames),
                                              .username_headers = values.Get(kUsernameHeaders),
                                              .uid_headers = values.Get(kUidHeaders),
                                              .group_headers = values.Get(kGroupHeaders),
                                              .extra_prefixes = values.Get(kExtraPrefixes)}},
                 .authorization = {.kubeconfig = values.Get(kAuthorizationKubeconfig).text,
                                   .always_allowed = *always_allowed,
                                   .allowed_ttl = values.Get(kAllowedTtl),
                                   .denied_ttl = values.Get(kDeniedTtl)}};
}

}  // namespace skiff::server
