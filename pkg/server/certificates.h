#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/base/time.h"

namespace skiff::server {

using Certificate = std::shared_ptr<X509>;
using Chain = std::vector<Certificate>;  // Leaf first.

// At least one. Other PEM blocks, and text between blocks, are skipped.
Result<Chain> ParseCertificates(std::string_view pem);
Result<std::shared_ptr<EVP_PKEY>> ParsePrivateKey(std::string_view pem);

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

// `what` failed, for the reason that OpenSSL has noted on this thread.
Status OpenSslError(std::string_view what);

}  // namespace skiff::server
