#pragma once

#include <unordered_set>

#include "pkg/api/storage/claim.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/workloads/statefulset/plan.h"

namespace skiff::controller::statefulset {

// `{namespace, STEM}` of a claim named STEM-N.
std::optional<Group> StemOf(const api::Object& claim);

// Records an Event on the set.
void Tell(client::EventRecorder& events, const api::StatefulSet& set, std::string_view type,
          std::string_view reason, std::string message);

// Reads and writes the claims of StatefulSets, with the records and Events. It deletes none, but an
// owner reference is as good as a deletion. Thread-safe.
class ClaimControl {
 public:
  ClaimControl(Context& context, Overlay<api::StatefulSet>& sets, Overlay<api::Pod>& pods);

  const cache::Lister<api::PersistentVolumeClaim>& cache() const { return claims_.cache(); }

  // Reads again those of the set's claims that a write may have changed without the cache showing
  // it.
  Status ClearDoubts(const api::StatefulSet& set, const std::stop_token& stop);
  // As we best know them.
  std::map<Ordinal, Claims> Lookup(const api::StatefulSet& set);
  // Those of that ordinal that exist, live.
  Result<Claims> Read(const api::StatefulSet& set, Ordinal ordinal, const std::stop_token& stop);

  // Creates those that the task lacks, and adds them to it. `json` is the whole set.
  Status Ensure(const api::StatefulSet& set, const JsonValue& json, Task& task,
                const std::stop_token& stop);
  // Gives the task's claims the owners of PlanOwners. Each write rests on live reads alone.
  Status Align(const api::StatefulSet& set, const Task& task, Alignment alignment,
               const std::stop_token& stop);

  // Fails quietly unless a live read shows that very set, with the same spec, and not being
  // deleted.
  Status ConfirmSet(const api::StatefulSet& set, const std::stop_token& stop);

 private:
  Status Refresh(const api::ObjectKey& key, const std::stop_token& stop);
  Status Create(const api::StatefulSet& set, const JsonValue& json, const api::ObjectKey& key,
                Task& task, const std::stop_token& stop);
  // Returns the plan that it followed.
  Result<Ownership> Rewrite(const api::StatefulSet& set, const Task& task, const ClaimPtr& claim,
                            Alignment alignment, const std::stop_token& stop);
  Status ConfirmMember(const api::StatefulSet& set, const api::Pod& pod,
                       const std::stop_token& stop);

  client::Client& client_;
  client::EventRecorder& events_;
  Overlay<api::StatefulSet>& sets_;
  Overlay<api::Pod>& pods_;
  Overlay<api::PersistentVolumeClaim> claims_;
  Mutex mutex_;
  std::unordered_set<api::ObjectKey> in_doubt_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::statefulset
