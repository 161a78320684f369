#include "pkg/server/authorizer.h"

#include <algorithm>

#include "pkg/server/handler.h"

namespace skiff::server {
namespace {

Json ReviewSpec(const User& user, std::string_view verb, std::string_view path) {
  Json extra = Json::Object();
  for (const auto& [key, values] : user.extra) extra.Set(key, Json::ArrayOf(values));
  return Json::Object({{"user", user.name},
                       {"uid", user.uid},
                       {"groups", Json::ArrayOf(user.groups)},
                       {"extra", extra},
                       {"nonResourceAttributes", Json::Object({{"path", path}, {"verb", verb}})}});
}

}  // namespace

Result<bool> Authorizer::Allows(const User& user, std::string_view verb, std::string_view path,
                                const std::stop_token& stop) {
  const auto opens_path = [&](const std::string& pattern) { return PathMatches(pattern, path); };
  if (std::ranges::any_of(options_.always_allowed, opens_path)) return true;
  if (std::ranges::contains(user.groups, std::string_view("system:masters"))) return true;
  if (api_ == nullptr) return false;

  const auto read = [&](JsonView status) -> Reviewer<bool>::Reading {
    const bool allowed = status["allowed"].Bool() == true && status["denied"].Bool() != true;
    return {allowed, allowed ? options_.allowed_ttl : options_.denied_ttl};
  };
  return reviews_.Ask(*api_,
                      {.api_version = "authorization.k8s.io/v1",
                       .kind = "SubjectAccessReview",
                       .spec = ReviewSpec(user, verb, path)},
                      read, stop);
}

}  // namespace skiff::server
