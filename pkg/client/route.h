#pragma once

#include <curl/curl.h>
#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "pkg/client/client_tls.h"
#include "pkg/client/config.h"

namespace skiff::client {

// The way to a server, and the certificate that is shown there: all that a connection is made with.
// Only requests of one Route share connections. Immutable.
class Route {
 public:
  // Equal routes are one object. Only the certificate and key of `credential` count.
  static Result<std::shared_ptr<const Route>> For(const Config& config,
                                                  const Credential& credential);

  // Makes `handle` connect this way. The Route must outlive the connection.
  // A `quiet` connection holds no buffers while nothing comes.
  void Apply(CURL* handle, bool quiet) const;

  // `path` starts at the server's root.
  std::string UrlOf(std::string_view path) const { return origin_ + std::string(path); }
  // The path and query of `url`, where that is on the same server.
  Result<std::string> PathOf(const std::string& url) const;
  const std::string& host_header() const { return host_header_; }
  // Why a connection could not be made, from what libcurl knows of `handle`.
  Status Unreachable(CURL* handle, CURLcode code, std::string_view detail) const;

 private:
  explicit Route(const Config& config);
  bool HasTlsProxy() const { return proxy_ && proxy_->proxy_scheme == ProxyScheme::kHttps; }
  bool IsMeetingProxy(CURL* handle) const;
  CURLcode SetUp(CURL* handle, SSL_CTX* context) const;

  const Url server_;
  const std::optional<Url> proxy_;
  const std::string verified_name_;
  const bool verify_;
  const bool http2_;
  std::string origin_;
  std::string host_header_;
  std::shared_ptr<curl_slist> detour_;  // From the verified name to the server's own.
  ClientTls tls_;
};

}  // namespace skiff::client
