#pragma once

#include <openssl/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/json_value.h"
#include "pkg/base/status.h"

namespace skiff::controller::csr {

using Texts = std::vector<std::string>;

// Every value is UTF-8.
struct Subject {
  Texts countries;
  Texts provinces;
  Texts localities;
  Texts streets;
  Texts postal_codes;
  Texts organizations;
  Texts units;
  Texts common_name;    // At most one, and not an empty one.
  Texts serial_number;  // Likewise.

  std::string_view CommonName() const {
    return common_name.empty() ? std::string_view() : common_name.front();
  }
  bool operator==(const Subject&) const = default;
};

struct SubjectAttribute {
  int nid;  // OpenSSL's number for it.
  Texts Subject::* values;
};
// In the order of a certificate.
extern const std::array<SubjectAttribute, 9> kSubjectAttributes;

struct AltNames {
  Texts dns;
  Texts emails;
  Texts addresses;  // 4 or 16 bytes each.
  Texts uris;

  bool operator==(const AltNames&) const = default;
};

struct AltNameKind {
  int type;  // The tag of a GeneralName.
  Texts AltNames::* values;
};
// In the order of a certificate.
extern const std::array<AltNameKind, 4> kAltNameKinds;

// All that counts of a CertificateSigningRequest. Its sender may be hostile, so the rules are
// checked on this, and the certificate is made of this, and neither sees the request's bytes.
struct Request {
  Subject subject;
  AltNames names;
  std::shared_ptr<EVP_PKEY> public_key;
  Texts usages;
  std::optional<std::chrono::seconds> lifetime;
};

// The PKCS#10 request in the first block of `pem`, which must be signed by its own key. No error
// quotes it.
Result<Request> ReadPem(std::string_view pem);
// The same of an object's `spec`, with the usages and the lifetime.
Result<Request> ReadSpec(const JsonValue& spec);

}  // namespace skiff::controller::csr
