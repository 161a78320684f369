#include "pkg/controller/cleanup/namespaces/read_only_apis.h"

namespace skiff::controller::namespaces {

Result<client::Discovery> ReadOnlyApis::Excuse(Result<client::Discovery> discovery) {
  if (!discovery) return discovery;
  std::set<std::string> read_only = discovery->answered;
  for (const client::ServedResource& served : discovery->served) {
    if (served.resource.namespaced && served.Allows("delete")) {
      read_only.erase(served.resource.ApiVersion());
    }
  }
  const MutexLock lock(mutex_);
  // One that is no longer listed is forgotten: its successor may be another server.
  for (const std::string& version : versions_) {
    if (discovery->failed.erase(version) > 0) read_only.insert(version);
  }
  versions_ = std::move(read_only);
  return discovery;
}

}  // namespace skiff::controller::namespaces
