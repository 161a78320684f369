#pragma once

#include <functional>
#include <map>
#include <string>

#include "pkg/base/clock.h"
#include "pkg/client/config.h"

// The loaders read files, but run no plugin and do not touch the network. An error names the file
// and the key, and never quotes a credential. The clock must outlive the Config.
namespace skiff::client {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment ProcessEnvironment();

struct DaemonFlags {
  std::string kubeconfig;
  std::string master;
  Environment environment = ProcessEnvironment();
  std::string pod_secrets = "/var/run/secrets/kubernetes.io/serviceaccount";
};

// The one file `kubeconfig`, with `master` in place of its server; with neither, the pod's own
// cluster. KUBECONFIG and ~/.kube/config play no part: a daemon that deletes things must not pick
// up whichever cluster a shell points at. A credential that is renewed within the file is taken up.
Result<Config> LoadConfig(const DaemonFlags& flags, Clock& clock);

struct CommandFlags {
  std::string kubeconfig;
  std::string context;
  Environment environment = ProcessEnvironment();
  bool has_terminal = false;  // As stdin, on which an exec plugin may then ask for a login.
};

struct CommandConfig {
  Config config;
  std::string ns;  // The context's, or "default".
};

// As kubectl does: `kubeconfig`, else the files of KUBECONFIG merged, else ~/.kube/config.
Result<CommandConfig> LoadCommandConfig(const CommandFlags& flags, Clock& clock);

}  // namespace skiff::client
