#pragma once

#include <string>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/settings/setting.h"

namespace skiff::server {

struct TlsOptions {
  std::string cert_file;
  std::string key_file;
  std::string cert_dir;
  settings::CertificateList named;
  // Both in OpenSSL's terms.
  int min_version = 0;
  std::string ciphers;  // Up to TLS 1.2.
};

// An authenticating proxy: who may be one, and in which headers it names the user.
struct ProxyOptions {
  std::vector<std::string> allowed_names;
  std::vector<std::string> username_headers;
  std::vector<std::string> uid_headers;
  std::vector<std::string> group_headers;
  std::vector<std::string> extra_prefixes;
};

struct AuthenticationOptions {
  std::string kubeconfig;
  bool skip_lookup = false;
  Duration token_ttl{};
  std::string client_ca_file;
  std::string proxy_ca_file;
  ProxyOptions proxy;
};

struct AuthorizationOptions {
  std::string kubeconfig;
  std::vector<std::string> always_allowed;
  Duration allowed_ttl{};
  Duration denied_ttl{};
};

struct Options {
  std::string bind_address;
  int port = 0;  // With 0, open no SecurePort.
  bool share_port = false;
  TlsOptions tls;
  AuthenticationOptions authentication;
  AuthorizationOptions authorization;
};

std::vector<settings::AnySetting> Settings();

// Reads no file. An error names the flag.
Result<Options> OptionsFrom(const settings::Values& values);

}  // namespace skiff::server
