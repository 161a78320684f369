#pragma once

#include <functional>

#include "pkg/base/mutex.h"
#include "pkg/controller/storage/binder/market.h"
#include "pkg/controller/storage/binder/operations.h"
#include "pkg/controller/storage/editor.h"

namespace skiff::controller::binder {

// Gathers the facts for the plans, confirms those that a write rests on, and sends the writes. A
// conflict means that the pass should be made again at once.
//
// One pass over a claim and one over a volume may run at a time.
class Sync {
 public:
  Sync(Context& context, bool provisioning);

  Status SyncClaim(const api::ObjectKey& key, const std::stop_token& stop);
  // `queue_claim` gets the volume's claim where that has work to do, or a free volume's own key.
  Status SyncVolume(const api::ObjectKey& key,
                    const std::function<void(const api::ObjectKey&)>& queue_claim,
                    const std::stop_token& stop);
  // A claim that waits for a volume like this free one. It is named only once, unless its next pass
  // finds none again.
  api::Ptr<Claim> NextTaker(const Symbol& volume_name);

  Overlay<Claim>& claims() { return claims_; }
  Overlay<Volume>& volumes() { return volumes_; }  // Grouped by the key in their claimRef.
  Overlay<api::StorageClass>& classes() { return classes_; }
  std::vector<api::Ptr<Claim>> ClaimsNaming(const Volume& volume) const {
    return claims_by_volume_.Lookup({.first = volume.meta.name});
  }

 private:
  using ClaimEditor = storage::Editor<Claim>;
  using VolumeEditor = storage::Editor<Volume>;

  ClaimFacts Gather(const api::Ptr<Claim>& claim);
  api::Ptr<Volume> BestFreeVolume(const Claim& claim) REQUIRES_LOCK(mutex_);
  Status ConfirmFacts(const Claim& claim, ClaimPlan::Action action, ClaimFacts& facts,
                      const std::stop_token& stop);
  Status ApplyToClaim(ClaimEditor& claim, const ClaimPlan& plan, const api::Ptr<Volume>& volume,
                      const std::stop_token& stop);
  Status Bind(ClaimEditor& claim, const api::Ptr<Volume>& chosen, const std::stop_token& stop);
  Status ApplyToVolume(VolumeEditor& volume, const VolumePlan& plan);
  // Tells the market what we now know of that volume.
  void Refile(const Symbol& volume_name);
  template <class T>
  void Record(const T& object, const Notice& notice);

  client::Client& client_;
  client::EventRecorder& events_;
  const bool provisioning_;
  Overlay<Claim> claims_;
  Overlay<Volume> volumes_;
  Overlay<api::StorageClass> classes_;
  const cache::Index<Claim> claims_by_volume_;
  const cache::Index<api::Pod> pods_by_claim_;
  Operations provisions_;
  Operations deletions_;
  metrics::Counter& defaultings_;
  metrics::Counter& failed_defaultings_;

  Mutex mutex_;
  Market market_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::binder
