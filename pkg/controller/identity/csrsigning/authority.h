#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "pkg/base/time.h"
#include "pkg/controller/identity/csr/request.h"
#include "pkg/controller/identity/keys/keys.h"

namespace skiff::controller::csrsigning {

// A CA. Immutable and thread-safe.
class Authority {
 public:
  // Exactly one certificate, which may have expired, and its key.
  static Result<Authority> Parse(std::string_view certificate_pem, std::string_view key_pem);

  // A certificate in PEM, for at most `longest`. It checks no signer's rules.
  Result<std::string> Issue(const csr::Request& request, Duration longest, Time now) const;

 private:
  Authority(client::Certificate certificate, keys::PrivateKey key, Time not_after)
      : certificate_(std::move(certificate)), key_(std::move(key)), not_after_(not_after) {}

  client::Certificate certificate_;
  keys::PrivateKey key_;
  Time not_after_;
};

}  // namespace skiff::controller::csrsigning
