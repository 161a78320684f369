#pragma once

#include <optional>
#include <stop_token>
#include <string_view>

#include "pkg/server/request.h"
#include "pkg/server/reviews.h"
#include "pkg/server/trust.h"

namespace skiff::server {

// Tells who sent a request: by a proxy's word, a client certificate or a bearer token, in that
// order. Thread-safe.
class Authenticator {
 public:
  // Where `api` is null, tokens are ignored.
  Authenticator(TrustSource& trust, client::Rest* api, Duration token_ttl, Clock& clock)
      : trust_(trust), api_(api), token_ttl_(token_ttl), clock_(clock), reviews_(clock) {}

  // Without credentials, the anonymous user. Fails where those given are bad or cannot be checked.
  Result<User> Authenticate(const Request& request, const std::stop_token& stop);

 private:
  // Nothing where the certificate says nothing about the user.
  Result<std::optional<User>> ByCertificate(const Request& request);
  Result<User> ByToken(std::string_view token, const std::stop_token& stop);

  TrustSource& trust_;
  client::Rest* const api_;
  const Duration token_ttl_;
  Clock& clock_;
  Reviewer<std::optional<User>> reviews_;
};

}  // namespace skiff::server
