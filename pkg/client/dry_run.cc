#include "pkg/client/dry_run.h"

#include <glog/logging.h>

#include "pkg/base/hash.h"
#include "pkg/base/strings.h"

namespace skiff::client {

void DryRun::Report(std::string_view controller, const WriteSummary& write) {
  const std::string line = StrCat("dry run: would ", write.verb, ' ', write.resource, ' ',
                                  write.object, " (", controller, "): ", write.reason);
  {
    const size_t fingerprint = HashOf(line, write.uid);
    const std::scoped_lock lock(mutex_);
    if (reported_.Find(fingerprint) != nullptr) return;
    reported_.Put(fingerprint, true);
  }
  LOG(INFO) << line;
  metrics_
      .GetCounter(
          {.name = "skiff_dry_run_writes_total", .help = "Writes that a dry run held back."},
          {{"controller", std::string(controller)},
           {"resource", write.resource},
           {"verb", std::string(write.verb)}})
      .Increment();
}

}  // namespace skiff::client
