#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/base/time.h"
#include "pkg/client/pem.h"

namespace skiff::server {

using client::Certificate;
using client::Chain;
using client::OpenSslError;
using client::ParseCertificates;
using client::ParsePrivateKey;

struct Subject {
  std::string common_name;
  std::vector<std::string> organisations;
};

// The CAs that may sign client certificates. Immutable, and cheap to copy.
class Authorities {
 public:
  static Result<Authorities> Parse(std::string_view pem);

  bool empty() const { return store_ == nullptr; }

  // Nothing unless `chain` leads to one of these, is valid at `now`, and may be used by a client.
  std::optional<Subject> Verify(const Chain& chain, Time now) const;

 private:
  std::shared_ptr<X509_STORE> store_;
};

struct KeyPair {
  std::string certificate_pem;
  std::string key_pem;
};

// For localhost and 127.0.0.1, valid for a year.
Result<KeyPair> MakeSelfSigned(const Subject& subject, Time now);

std::string Sha256(std::string_view text);

}  // namespace skiff::server
