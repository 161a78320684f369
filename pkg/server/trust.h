#pragma once

#include <memory>
#include <mutex>
#include <stop_token>

#include "pkg/client/rest.h"
#include "pkg/server/certificates.h"
#include "pkg/server/options.h"
#include "pkg/server/reloaded.h"

namespace skiff::server {

// Whose client certificates count.
struct Trust {
  Authorities clients;
  Authorities proxies;
  ProxyOptions proxy;
};

// The CA files of the flags, and in place of each missing one what the cluster publishes in the
// ConfigMap kube-system/extension-apiserver-authentication. Thread-safe.
class TrustSource {
 public:
  // An error names the flag.
  static Result<std::unique_ptr<TrustSource>> Load(const AuthenticationOptions& options,
                                                   Clock& clock);
  TrustSource(AuthenticationOptions options, Clock& clock)
      : options_(std::move(options)), clock_(clock) {}

  Trust Get();

  // Reads the ConfigMap once. While it cannot be read, what it last said holds.
  Status LookUp(client::Rest& api, const std::stop_token& stop);
  // Reads it now and then until `stop`. Returns at once where the flags leave nothing to look up.
  void Follow(client::Rest& api, const std::stop_token& stop);

 private:
  const AuthenticationOptions options_;
  Clock& clock_;
  std::unique_ptr<Reloaded<Authorities>> client_file_;
  std::unique_ptr<Reloaded<Authorities>> proxy_file_;
  std::mutex mutex_;
  Trust published_;
};

}  // namespace skiff::server
