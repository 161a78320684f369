#pragma once

#include <stop_token>
#include <string_view>
#include <utility>

#include "pkg/server/options.h"
#include "pkg/server/reviews.h"

namespace skiff::server {

// Tells whether a user may ask for a path. Thread-safe.
class Authorizer {
 public:
  // Where `api` is null, whatever needs a review is denied.
  Authorizer(AuthorizationOptions options, client::Rest* api, Clock& clock)
      : options_(std::move(options)), api_(api), reviews_(clock) {}

  // Fails where the review does.
  Result<bool> Allows(const User& user, std::string_view verb, std::string_view path,
                      const std::stop_token& stop);

 private:
  const AuthorizationOptions options_;
  client::Rest* const api_;
  Reviewer<bool> reviews_;
};

}  // namespace skiff::server
