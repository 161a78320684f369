#include "pkg/client/route.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <system_error>
#include <vector>

#include "pkg/base/strings.h"

namespace skiff::client {
namespace {

constexpr long kConnectSeconds = 30;
constexpr long kTcpKeepAliveSeconds = 30;

// As in client-go, any value counts.
bool Http2IsDisabled() {
  const char* value = std::getenv("DISABLE_HTTP2");
  return value != nullptr && *value != '\0';
}

std::string OriginOf(const Url& url) {
  return StrCat(url.tls ? "https://" : "http://", url.HostAndPort());
}

std::string AddressOfProxy(const Url& proxy) {
  // As in Go, a SOCKS proxy resolves the server's name.
  if (proxy.proxy_scheme == ProxyScheme::kSocks5) return "socks5h://" + proxy.HostAndPort();
  return (proxy.proxy_scheme == ProxyScheme::kHttps ? "https://" : "http://") + proxy.HostAndPort();
}

std::string PartOf(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  std::string copy = text == nullptr ? "" : text;
  curl_free(text);
  return copy;
}

}  // namespace

Result<std::shared_ptr<const Route>> Route::For(const Config& config,
                                                const Credential& credential) {
  static std::mutex mutex;
  static std::map<std::vector<std::string>, std::weak_ptr<const Route>> known;
  const std::vector<std::string> key{
      OriginOf(config.server),
      config.proxy ? StrCat(config.proxy->userinfo, '@', AddressOfProxy(*config.proxy)) : "",
      config.tls_server_name,
      config.skip_tls_verify ? "unverified" : "verified",
      config.ca_pem,
      credential.certificate_pem,
      credential.key_pem};
  const std::scoped_lock lock(mutex);
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<const Route> route = known[key].lock()) return route;

  const std::shared_ptr<Route> route(new Route(config));
  if (config.server.tls || route->HasTlsProxy()) {
    Result<ClientTls> tls = ClientTls::Load(config, credential);
    if (!tls) return tls.error();
    route->tls_ = std::move(*tls);
  }
  known[key] = route;
  return std::shared_ptr<const Route>(route);
}

Route::Route(const Config& config)
    : server_(config.server),
      proxy_(config.proxy),
      verified_name_(config.tls_server_name.empty() || !server_.tls ? server_.host
                                                                    : config.tls_server_name),
      verify_(!config.skip_tls_verify),
      http2_(server_.tls && !Http2IsDisabled()),
      origin_(OriginOf({.tls = server_.tls, .host = verified_name_, .port = server_.port})),
      host_header_("Host: " + server_.HostAndPort()) {
  // A gateway that routes by name may compare the whole header.
  if (server_.port == (server_.tls ? 443 : 80)) host_header_.resize(host_header_.rfind(':'));
  if (verified_name_ != server_.host) {
    detour_.reset(curl_slist_append(nullptr, ("::" + server_.HostAndPort()).c_str()),
                  curl_slist_free_all);
  }
}

// libcurl sets up the handshakes with a proxy and with the server alike. The proxy's comes first.
bool Route::IsMeetingProxy(CURL* handle) const {
  long tunnel_code = 0;
  curl_easy_getinfo(handle, CURLINFO_HTTP_CONNECTCODE, &tunnel_code);
  return HasTlsProxy() && tunnel_code == 0;
}

CURLcode Route::SetUp(CURL* handle, SSL_CTX* context) const {
  const std::string& name = proxy_ && IsMeetingProxy(handle) ? proxy_->host : verified_name_;
  // libcurl checks the name too, but unlike Go would take it from the subject.
  X509_VERIFY_PARAM* rules = SSL_CTX_get0_param(context);
  if (X509_VERIFY_PARAM_set1_ip_asc(rules, name.c_str()) != 1) {
    const size_t length = name.size() - (name.ends_with('.') ? 1 : 0);
    X509_VERIFY_PARAM_set_hostflags(
        rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    X509_VERIFY_PARAM_set1_host(rules, name.c_str(), length);
  }
  ERR_clear_error();
  return tls_.ApplyTo(context).ok() ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

void Route::Apply(CURL* handle, bool quiet) const {
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, server_.tls ? "https" : "http");
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION,
                   http2_ ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(handle, CURLOPT_PIPEWAIT, http2_ ? 1L : 0L);
  curl_easy_setopt(handle, CURLOPT_CONNECT_TO, detour_.get());
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, kTcpKeepAliveSeconds);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, kTcpKeepAliveSeconds);

  // The environment's variables are already applied, by Go's rules.
  curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
  curl_easy_setopt(handle, CURLOPT_PROXY, proxy_ ? AddressOfProxy(*proxy_).c_str() : "");
  curl_easy_setopt(handle, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
  if (proxy_ && !proxy_->userinfo.empty()) {
    const std::string& login = proxy_->userinfo;
    const size_t colon = std::min(login.find(':'), login.size());
    curl_easy_setopt(handle, CURLOPT_PROXYUSERNAME, login.substr(0, colon).c_str());
    curl_easy_setopt(handle, CURLOPT_PROXYPASSWORD,
                     login.substr(std::min(colon + 1, login.size())).c_str());
  }
  curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (HasTlsProxy()) {
    curl_easy_setopt(handle, CURLOPT_PROXY_SSLVERSION, CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(handle, CURLOPT_PROXY_SSL_VERIFYPEER, verify_ ? 1L : 0L);
    curl_easy_setopt(handle, CURLOPT_PROXY_SSL_VERIFYHOST, verify_ ? 2L : 0L);
    curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, nullptr);
    curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, nullptr);
  } else if (!server_.tls) {
    return;
  }

  curl_easy_setopt(handle, CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2);
  curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, verify_ ? 1L : 0L);
  curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, verify_ ? 2L : 0L);
  curl_easy_setopt(handle, CURLOPT_CAINFO, nullptr);
  curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  // A resumed session would carry one Route's certificate into another's connection.
  curl_easy_setopt(handle, CURLOPT_SSL_SESSIONID_CACHE, 0L);
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, this);
  constexpr curl_ssl_ctx_callback kSetUp = [](CURL* easy, void* context, void* self) {
    return static_cast<Route*>(self)->SetUp(easy, static_cast<SSL_CTX*>(context));
  };
  constexpr curl_ssl_ctx_callback kSetUpQuiet = [](CURL* easy, void* context, void* self) {
    SSL_CTX_set_mode(static_cast<SSL_CTX*>(context), SSL_MODE_RELEASE_BUFFERS);
    return kSetUp(easy, context, self);
  };
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, quiet ? kSetUpQuiet : kSetUp);
}

Result<std::string> Route::PathOf(const std::string& url) const {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) {
    return Failed("a redirect leads to no HTTP URL");
  }
  const std::string origin = ToLower(StrCat(PartOf(parts.get(), CURLUPART_SCHEME), "://",
                                            PartOf(parts.get(), CURLUPART_HOST), ':',
                                            PartOf(parts.get(), CURLUPART_PORT)));
  if (origin != ToLower(origin_) && origin != ToLower(OriginOf(server_))) {
    return Failed(StrCat("a redirect to ", origin, " is not followed: credentials stay with ",
                         server_.HostAndPort()));
  }
  const std::string query = PartOf(parts.get(), CURLUPART_QUERY);
  return StrCat(PartOf(parts.get(), CURLUPART_PATH), query.empty() ? "" : "?", query);
}

Status Route::Unreachable(CURL* handle, CURLcode code, std::string_view detail) const {
  long verdict = 0;
  long proxy_code = 0;
  long system_error = 0;
  curl_easy_getinfo(handle, CURLINFO_SSL_VERIFYRESULT, &verdict);
  curl_easy_getinfo(handle, CURLINFO_HTTP_CONNECTCODE, &proxy_code);
  curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &system_error);
  std::string cause(detail);
  if (code == CURLE_PEER_FAILED_VERIFICATION && IsMeetingProxy(handle)) {
    cause = StrCat("the cluster's certificate authority must vouch for the proxy too: ", detail);
  } else if (code == CURLE_PEER_FAILED_VERIFICATION && verdict > 1) {
    cause = StrCat("the server's certificate is not valid for ", verified_name_, ": ",
                   X509_verify_cert_error_string(verdict));
  } else if (proxy_code >= 300) {
    cause = StrCat("it answered ", proxy_code);
  } else if (code == CURLE_COULDNT_CONNECT && system_error != 0) {
    // libcurl's own words have the time taken, so no two failures would read the same.
    cause = std::generic_category().message(static_cast<int>(system_error));
  }
  return {Fault::kUnreachable, StrCat("cannot reach ", server_.HostAndPort(),
                                      proxy_ ? " through the proxy: " : ": ", cause)};
}

}  // namespace skiff::client
