#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/server/options.h"
#include "pkg/server/reloaded.h"

namespace skiff::server {

using TlsContext = std::shared_ptr<SSL_CTX>;

// The certificates of the secure port, each following its own files. Thread-safe.
class ServingCertificates {
 public:
  // An error names the flag.
  static Result<std::unique_ptr<ServingCertificates>> Load(const TlsOptions& options, Clock& clock);

  // The given one, or else one that is self-signed.
  TlsContext Default() { return default_->Get(); }
  // For a client that asked for the host `name`, or null. An exact name beats a wildcard, and
  // otherwise the first certificate wins.
  TlsContext ForName(std::string_view name);
  // For a client that named no host, and connected to `address`, or null.
  TlsContext ForAddress(std::string_view address);

 private:
  struct Named {
    std::vector<std::string> names;  // In lower case. Without any, the certificate's own.
    std::unique_ptr<Reloaded<TlsContext>> context;
  };

  std::unique_ptr<Reloaded<TlsContext>> default_;
  std::vector<Named> named_;
};

}  // namespace skiff::server
