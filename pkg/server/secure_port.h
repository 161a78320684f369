#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/metrics/registry.h"
#include "pkg/server/handler.h"
#include "pkg/server/options.h"

namespace skiff::server {

// Serves HTTPS to authenticated and authorised callers, until it dies.
class SecurePort {
 public:
  // Reads certificates and kubeconfigs, binds, and returns without waiting for the API server. An
  // error names the flag. The first route that matches answers; with none, 404. `user_agent` is
  // for the reviews. REQUIRES: options.port is not 0, and SIGPIPE is ignored.
  static Result<std::unique_ptr<SecurePort>> Open(const Options& options, std::vector<Route> routes,
                                                  const std::string& user_agent, Clock& clock,
                                                  metrics::Registry& metrics);

  // Closes all connections, and waits for handlers and reviews that are running.
  virtual ~SecurePort() = default;
};

}  // namespace skiff::server
