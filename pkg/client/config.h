#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "pkg/base/status.h"
#include "pkg/client/transport.h"

namespace skiff::client {

// Never log one.
struct Credential {
  std::string token;
  std::string certificate_pem;  // A chain, leaf first.
  std::string key_pem;

  bool operator==(const Credential&) const = default;
};

// Thread-safe.
class CredentialSource {
 public:
  virtual ~CredentialSource() = default;

  // Called for each request. An error fails that request.
  virtual Result<std::shared_ptr<const Credential>> Get(const std::stop_token& stop) = 0;
  // The server answered 401 to `credential`.
  virtual void Rejected(const Credential& credential) = 0;
};

enum class ProxyScheme : std::uint8_t { kHttp, kHttps, kSocks5 };

struct Url {
  bool tls = true;
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;
  std::string path;      // Without a trailing slash.
  std::string userinfo;  // "user:password", decoded. Only a proxy's is used.
  // Of a proxy, this counts in place of `tls`.
  ProxyScheme proxy_scheme = ProxyScheme::kHttp;

  std::string HostAndPort() const {
    return (host.contains(':') ? "[" + host + "]" : host) + ":" + std::to_string(port);
  }
  bool operator==(const Url&) const = default;
};

// Where the API server is, and who we are to it.
struct Config {
  Url server;
  std::optional<Url> proxy;  // The environment's variables are already applied.
  std::string ca_pem;        // Empty for the system's roots.
  std::string tls_server_name;
  bool skip_tls_verify = false;
  // Null for none. Neither these nor `impersonation` are sent without TLS.
  std::shared_ptr<CredentialSource> credentials;
  Headers impersonation;
  // A thread and connections that no other transport shares, so that none can delay it.
  bool dedicated = false;
};

}  // namespace skiff::client
