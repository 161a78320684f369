#pragma once

// The keys that the identity controllers sign with. Certificates are read by
// client::ParseCertificates.

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "pkg/base/status.h"
#include "pkg/client/pem.h"

namespace skiff::controller::keys {

enum class Kind : std::uint8_t { kRsa, kP256, kP384, kP521, kEd25519 };

// Immutable, thread-safe and cheap to copy. No error quotes the key's text.
class PrivateKey {
 public:
  // The first key in `pem`, as PKCS#1, SEC 1 or PKCS#8. Other blocks are skipped. A key that is
  // encrypted, or of no Kind, is refused.
  static Result<PrivateKey> Parse(std::string_view pem);
  // The same of a file, which an error names.
  static Result<PrivateKey> Load(const std::string& path);

  Kind kind() const { return kind_; }
  EVP_PKEY* get() const { return key_.get(); }
  // The hash that goes with it. Null for Ed25519, which needs none.
  const EVP_MD* digest() const;

  // A compact JWS of `payload`, under the header {"alg":…,"kid":…}. The kid is the SHA-256 of the
  // public key, by which the API server finds it. REQUIRES: the kind is not kEd25519.
  Result<std::string> SignToken(std::string_view payload) const;

 private:
  PrivateKey(std::shared_ptr<EVP_PKEY> key, Kind kind) : key_(std::move(key)), kind_(kind) {}

  std::shared_ptr<EVP_PKEY> key_;
  Kind kind_;
};

}  // namespace skiff::controller::keys
