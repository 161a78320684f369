#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/server/handler.h"

namespace skiff::server {

struct Check {
  std::string name;
  Status status;  // Its message is shown, also to anonymous callers.
};

// Serves /NAME (healthz, livez or readyz) with ?verbose and ?exclude=CHECK, and /NAME/CHECK.
// `run_checks` is called for each request, on any thread.
std::vector<Route> HealthRoutes(const std::string& name,
                                const std::function<std::vector<Check>()>& run_checks);

}  // namespace skiff::server
