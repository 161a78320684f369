#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/base/json_writer.h"
#include "pkg/client/config.h"
#include "pkg/client/kubeconfig.h"

namespace skiff::client {

inline constexpr Duration kExecTimeLimit = 1min;
inline constexpr size_t kMaxExecOutputBytes = size_t{1} << 20U;

// A program that prints an ExecCredential.
struct ExecPlugin {
  std::string api_version;
  std::string command;  // Without a slash, it is looked up in PATH.
  std::vector<std::string> args;
  Environment environment;  // All of it but KUBERNETES_EXEC_INFO.
  std::string install_hint;
  std::optional<Json> cluster;  // What the plugin is told of the server.
  bool interactive = false;     // It gets our stdin, and all the time that its user needs.
};

// Runs `plugin` for the first request, when its credential expires and after a 401. It gets no
// shell, and our stderr. An error never quotes its output.
std::shared_ptr<CredentialSource> ExecCredentials(ExecPlugin plugin, Clock& clock);

}  // namespace skiff::client
