#pragma once

#include <functional>
#include <string>

#include "pkg/base/clock.h"
#include "pkg/client/config.h"

namespace skiff::client {

struct LoadedKubeconfig {
  Config config;
  std::string named_server;  // The file's own, which --master may have replaced in `config`.
};
using LoadKubeconfig = std::function<Result<LoadedKubeconfig>()>;

// What `load` makes of the file at `path`, with credentials that follow that file: it is read each
// minute and after a 401. The present credential stays while the file is broken, or leads to
// another server or identity.
Result<Config> LoadAndFollow(std::string path, LoadKubeconfig load, Clock& clock);

}  // namespace skiff::client
