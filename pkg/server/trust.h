#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <stop_token>

#include "pkg/base/backoff.h"
#include "pkg/base/failure_log.h"
#include "pkg/client/rest.h"
#include "pkg/server/certificates.h"
#include "pkg/server/connection_threads.h"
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
      : options_(std::move(options)), clock_(clock), failures_(clock) {}

  Trust Get();

  // Reads the ConfigMap once. While it cannot be read, what it last said holds.
  Status LookUp(client::Rest& api, const std::stop_token& stop);
  // Starts to read it in the background, if that is due. Returns when to call again, which only
  // one thread may do. `api` must outlive this object.
  Duration Follow(client::Rest& api);

 private:
  const AuthenticationOptions options_;
  Clock& clock_;
  std::unique_ptr<Reloaded<Authorities>> client_file_;
  std::unique_ptr<Reloaded<Authorities>> proxy_file_;
  std::mutex mutex_;
  Trust published_;

  std::atomic<Instant> due_ = Instant::min();  // The maximum while a look-up runs.
  Backoff backoff_;
  FailureLog failures_;
  ConnectionThreads look_ups_{1};
};

}  // namespace skiff::server
