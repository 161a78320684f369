#include "pkg/client/url.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <string>

#include "pkg/base/strings.h"

namespace skiff::client {
namespace {

constexpr size_t kNone = std::string_view::npos;

// The 4 or 16 bytes of an address; none of a name.
std::string AddressBytes(std::string_view host) {
  const bool v6 = host.contains(':');
  std::string bytes(v6 ? sizeof(in6_addr) : sizeof(in_addr), '\0');
  return inet_pton(v6 ? AF_INET6 : AF_INET, std::string(host).c_str(), bytes.data()) == 1 ? bytes
                                                                                          : "";
}

bool ConsistsOf(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || punctuation.contains(letter);
  });
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const std::string_view digits = text.substr(1, 2);
    std::uint8_t byte = 0;
    const bool escaped =
        text.front() == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    decoded += escaped ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

struct Authority {
  std::string_view host;
  std::string_view port;
};

Authority SplitPort(std::string_view text) {
  Authority parts{.host = text};
  if (const size_t colon = text.rfind(':'); colon != kNone && !text.ends_with(']')) {
    parts = {.host = text.substr(0, colon), .port = text.substr(colon + 1)};
  }
  if (parts.host.starts_with('[') && parts.host.ends_with(']')) {
    parts.host = parts.host.substr(1, parts.host.size() - 2);
  }
  return parts;
}

int UsualPortOf(const Url& url) {
  if (url.proxy_scheme == ProxyScheme::kSocks5) return 1080;
  return url.tls ? 443 : 80;
}

Result<Url> ParseUrl(std::string_view text, bool of_proxy) {
  Url url{.tls = false};
  text = Trim(text);
  if (const size_t end = text.find("://"); end != kNone) {
    const std::string scheme = ToLower(text.substr(0, end));
    url.tls = scheme == "https";
    const bool socks = of_proxy && (scheme == "socks5" || scheme == "socks5h");
    if (socks) url.proxy_scheme = ProxyScheme::kSocks5;
    if (of_proxy && url.tls) url.proxy_scheme = ProxyScheme::kHttps;
    if (scheme != "http" && !url.tls && !socks) {
      return Invalid(StrCat("the scheme ", ConsistsOf(scheme, "+") ? scheme + " " : "",
                            "is not supported: use ",
                            of_proxy ? "http, https or socks5" : "https or http"));
    }
    text.remove_prefix(end + 3);
  }

  std::string_view authority = text.substr(0, text.find('/'));
  const std::string_view path = text.substr(authority.size());
  if (!ConsistsOf(path, "/-._~%:@!$&'()*+,;=")) {
    return Invalid("the URL's path has a query, or a character that needs percent-encoding");
  }
  if (!of_proxy) url.path = path.substr(0, path.find_last_not_of('/') + 1);
  if (const size_t at = authority.rfind('@'); at != kNone) {
    url.userinfo = PercentDecode(authority.substr(0, at));
    authority.remove_prefix(at + 1);
  }

  const auto [host, port] = SplitPort(authority);
  const bool valid_host = authority.starts_with('[') ? AddressBytes(host).size() == sizeof(in6_addr)
                                                     : !host.empty() && ConsistsOf(host, "-._");
  if (!valid_host) return Invalid("the URL has no valid host");
  url.host = ToLower(host);
  url.port = port.empty() ? UsualPortOf(url) : ParseNumber<std::uint16_t>(port).value_or(0);
  if (url.port == 0) return Invalid("the URL's port is not between 1 and 65535");
  return url;
}

bool IsInNetwork(std::string_view host, std::string_view cidr) {
  const size_t slash = cidr.find('/');
  const std::string address = AddressBytes(host);
  const std::string network = AddressBytes(cidr.substr(0, slash));
  const std::optional<size_t> bits = ParseNumber<size_t>(cidr.substr(slash + 1));
  if (address.empty() || address.size() != network.size() || !bits || *bits > address.size() * 8) {
    return false;
  }
  for (size_t bit = 0; bit < *bits; ++bit) {
    const auto difference = static_cast<unsigned char>(address[bit / 8] ^ network[bit / 8]);
    if ((difference & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

// `rule` is one entry of NO_PROXY.
bool Exempts(std::string_view rule, const Url& server) {
  if (rule == "*") return true;
  if (rule.contains('/')) return IsInNetwork(server.host, rule);
  auto [host, port] = AddressBytes(rule).empty() ? SplitPort(rule) : Authority{.host = rule};
  if (host.empty() || (!port.empty() && ParseNumber<int>(port) != server.port)) return false;
  if (const std::string address = AddressBytes(server.host); !address.empty()) {
    return address == AddressBytes(host);
  }
  if (host.starts_with("*.")) host.remove_prefix(1);
  if (host.starts_with('.')) return server.host.ends_with(host);
  return server.host == host || server.host.ends_with(StrCat('.', host));
}

// The variable `name`, or else its twin in lower case.
std::string Variable(const Environment& environment, const std::string& name) {
  for (const std::string& spelling : {name, ToLower(name)}) {
    const auto found = environment.find(spelling);
    if (found != environment.end() && !found->second.empty()) return found->second;
  }
  return "";
}

}  // namespace

Result<Url> ParseServerUrl(std::string_view text) {
  Result<Url> url = ParseUrl(text, /*of_proxy=*/false);
  if (url && !url->userinfo.empty()) return Invalid("a user name in the URL is not supported");
  return url;
}

Result<Url> ParseProxyUrl(std::string_view text) { return ParseUrl(text, /*of_proxy=*/true); }

Result<std::optional<Url>> ProxyFromEnvironment(const Url& server, const Environment& environment) {
  const std::string name = server.tls ? "HTTPS_PROXY" : "HTTP_PROXY";
  const std::string proxy = Variable(environment, name);
  const std::string exempt =
      "localhost,127.0.0.0/8,::1," + ToLower(Variable(environment, "NO_PROXY"));
  if (proxy.empty() || std::ranges::any_of(Split(exempt, ','), [&](std::string_view rule) {
        return Exempts(Trim(rule), server);
      })) {
    return std::optional<Url>();
  }
  Result<Url> url = ParseProxyUrl(proxy);
  if (!url) return url.error().In(name);
  return std::optional(std::move(*url));
}

}  // namespace skiff::client
