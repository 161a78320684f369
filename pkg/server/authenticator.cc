#include "pkg/server/authenticator.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace skiff::server {
namespace {

constexpr std::string_view kAnonymous = "system:anonymous";
constexpr std::string_view kUnauthenticated = "system:unauthenticated";
constexpr std::string_view kAuthenticated = "system:authenticated";

User MarkAuthenticated(User user) {
  if (user.name != kAnonymous && !std::ranges::contains(user.groups, kAuthenticated) &&
      !std::ranges::contains(user.groups, kUnauthenticated)) {
    user.groups.emplace_back(kAuthenticated);
  }
  return user;
}

std::vector<std::string> HeaderValues(const Request& request,
                                      const std::vector<std::string>& names) {
  std::vector<std::string> values;
  for (const std::string& name : names) {
    for (auto [header, end] = request.headers.equal_range(ToLower(name)); header != end; ++header) {
      if (!header->second.empty()) values.push_back(header->second);
    }
  }
  return values;
}

std::string UrlUnescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::string_view digits = text.substr(1, 2);
    unsigned char byte = 0;
    const bool escape = text.front() == '%' && digits.size() == 2 &&
                        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escape ? 3 : 1);
  }
  return plain;
}

std::optional<User> NamedByProxy(const Request& request, const ProxyOptions& proxy) {
  const std::vector<std::string> names = HeaderValues(request, proxy.username_headers);
  if (names.empty()) return std::nullopt;
  const std::vector<std::string> uids = HeaderValues(request, proxy.uid_headers);
  User user{.name = names.front(),
            .uid = uids.empty() ? "" : uids.front(),
            .groups = HeaderValues(request, proxy.group_headers)};
  for (const std::string& configured : proxy.extra_prefixes) {
    const std::string prefix = ToLower(configured);
    for (const auto& [name, value] : request.headers) {
      if (name.starts_with(prefix))
        user.extra[UrlUnescape(name.substr(prefix.size()))].push_back(value);
    }
  }
  return user;
}

std::string_view BearerToken(const Request& request) {
  const auto header = request.headers.find("authorization");
  if (header == request.headers.end()) return {};
  const std::vector<std::string_view> words = Split(Trim(header->second), ' ');
  return words.size() >= 2 && ToLower(words[0]) == "bearer" ? words[1] : "";
}

std::vector<std::string> Strings(JsonView list) {
  std::vector<std::string> strings;
  for (const JsonView item : list.Items()) strings.emplace_back(item.String());
  return strings;
}

std::optional<User> Reviewed(JsonView status) {
  const JsonView found = status["user"];
  if (status["authenticated"].Bool() != true || found["username"].String().empty()) {
    return std::nullopt;
  }
  User user{.name = std::string(found["username"].String()),
            .uid = std::string(found["uid"].String()),
            .groups = Strings(found["groups"])};
  for (const auto& [key, values] : found["extra"].Members())
    user.extra.emplace(key, Strings(values));
  return MarkAuthenticated(std::move(user));
}

}  // namespace

Result<User> Authenticator::Authenticate(const Request& request, const std::stop_token& stop) {
  const Result<std::optional<User>> certified = ByCertificate(request);
  if (const std::optional<User> user = certified.value_or(std::nullopt))
    return MarkAuthenticated(*user);
  const std::string_view token = BearerToken(request);
  if (api_ != nullptr && !token.empty()) return ByToken(token, stop);
  if (!certified) return certified.error();
  return User{.name = std::string(kAnonymous), .groups = {std::string(kUnauthenticated)}};
}

Result<std::optional<User>> Authenticator::ByCertificate(const Request& request) {
  if (request.client_chain.empty()) return std::optional<User>();
  const Trust trust = trust_.Get();
  const Time now = clock_.WallNow();

  const std::optional<Subject> proxy = trust.proxies.Verify(request.client_chain, now);
  const std::vector<std::string>& allowed = trust.proxy.allowed_names;
  const bool is_proxy =
      proxy && (allowed.empty() || std::ranges::contains(allowed, proxy->common_name));
  if (is_proxy) {
    if (std::optional<User> user = NamedByProxy(request, trust.proxy)) return user;
  }

  const std::optional<Subject> client = trust.clients.Verify(request.client_chain, now);
  if (client && !client->common_name.empty()) {
    return std::optional(User{.name = client->common_name, .groups = client->organisations});
  }
  if ((!trust.proxies.empty() && !is_proxy) || (!trust.clients.empty() && !client)) {
    return Invalid("the client certificate is not trusted");
  }
  return std::optional<User>();
}

Result<User> Authenticator::ByToken(std::string_view token, const std::stop_token& stop) {
  const Result<std::optional<User>> user = reviews_.Ask(
      *api_,
      {.api_version = "authentication.k8s.io/v1",
       .kind = "TokenReview",
       .spec = Json::Object({{"token", token}}),
       .secret = token},
      [&](JsonView status) {
        return Reviewer<std::optional<User>>::Reading{Reviewed(status), token_ttl_};
      },
      stop);
  if (!user) return user.error();
  if (!*user) return Invalid("the bearer token was rejected");
  return **user;
}

}  // namespace skiff::server
