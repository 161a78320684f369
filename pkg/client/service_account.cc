#include "pkg/client/service_account.h"

#include <algorithm>
#include <optional>

#include "pkg/base/json_reader.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/client/credentials.h"

namespace skiff::client {
namespace {

constexpr std::string_view kAccounts = "/api/v1/namespaces/kube-system/serviceaccounts";
constexpr std::chrono::seconds kLifetime = 1h;

Request Post(std::string path, const Json& body, std::string resource, const std::string& name) {
  return {.method = "POST",
          .path = std::move(path),
          .body = body.text(),
          .summary = {.verb = "create",
                      .resource = std::move(resource),
                      .object = "kube-system/" + name,
                      .reason = "a controller acts as this account"}};
}

Status EnsureAccount(Rest& rest, const std::string& name, const std::stop_token& stop) {
  Status status = rest.Call({.path = StrCat(kAccounts, '/', UrlEscape(name))}, stop).status();
  if (!status.IsNotFound()) return status;
  const Json account = Json::Object({{"apiVersion", "v1"},
                                     {"kind", "ServiceAccount"},
                                     {"metadata", Json::Object({{"name", name}})}});
  status = rest.Call(Post(std::string(kAccounts), account, "serviceaccounts", name), stop).status();
  return status.IsConflict() ? Status() : status;
}

Result<Grant> RequestToken(Rest& rest, const std::string& name, const Clock& clock,
                           const std::stop_token& stop) {
  if (Status status = EnsureAccount(rest, name, stop); !status.ok()) return status;
  const Json wish =
      Json::Object({{"apiVersion", "authentication.k8s.io/v1"},
                    {"kind", "TokenRequest"},
                    {"spec", Json::Object({{"expirationSeconds", kLifetime.count()}})}});
  const std::string path = StrCat(kAccounts, '/', UrlEscape(name), "/token");
  const Result<Reply> reply = rest.Call(Post(path, wish, "serviceaccounts/token", name), stop);
  if (!reply) return reply.error();
  if (reply->held_back) return Invalid("a dry run asks for no token");

  const Result<JsonDocument> document = JsonDocument::Parse(reply->body);
  if (!document) return document.error();
  const JsonView granted = (*document)["status"];
  Result<std::string> token = CleanToken(granted["token"].String());
  if (!token) return token.error();
  const std::optional<Time> expiry = ParseTime(granted["expirationTimestamp"].String());
  if (!expiry) return Malformed("the token has no expirationTimestamp");
  const Duration lifetime =
      std::clamp<Time::duration>(*expiry - clock.WallNow(), Time::duration::zero(), kLifetime);
  return Grant{.credential = {.token = std::move(*token)},
               .renew_after = lifetime * 4 / 5,
               .valid_for = lifetime};
}

}  // namespace

Config AsServiceAccount(Config config, std::string name, Client& manager, Clock& clock) {
  config.impersonation.clear();
  config.credentials = RenewingCredentials(
      [name = std::move(name), &manager, &clock](const std::stop_token& stop) -> Result<Grant> {
        Result<Grant> grant = RequestToken(manager.rest(), name, clock, stop);
        if (!grant) return grant.error().In("no token for the ServiceAccount kube-system/" + name);
        return grant;
      },
      clock);
  return config;
}

}  // namespace skiff::client
