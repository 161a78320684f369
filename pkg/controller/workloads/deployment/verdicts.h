#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "pkg/controller/workloads/deployment/sets.h"

namespace skiff::controller::deployment {

// Which set is a Deployment's new one, as far as that is known without a request: by fingerprint,
// or from a live comparison since which no template has changed, come or gone. Thread-safe.
class Verdicts {
 public:
  // An empty UID means that no set has the Deployment's template.
  std::optional<Symbol> Find(const api::Deployment& deployment,
                             const std::vector<SetPtr>& oldest_first);
  void Remember(const api::Deployment& deployment, const Sets& sets);
  void Forget(const api::ObjectKey& deployment);

 private:
  struct Verdict {
    size_t grounds = 0;
    Symbol new_uid;
  };

  std::mutex mutex_;
  std::unordered_map<api::ObjectKey, Verdict> verdicts_;
};

}  // namespace skiff::controller::deployment
