#pragma once

#include <cstdint>

#include "pkg/base/lru.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/storage/resourceclaim/plan.h"

namespace skiff::controller::resourceclaim {

// Frees and deletes the claims of pods that will not run again. Thread-safe, but for one claim.
class Releaser {
 public:
  Releaser(Context& context, Overlay<api::Pod>& pods, Overlay<Claim>& claims);

  // Those that are reserved for a pod of this name, or were made for one.
  std::vector<api::Ptr<Claim>> ClaimsOf(const api::ObjectMeta& pod) const;
  // The watch has shown it, which spares a live read.
  void NoteDeletion(const Symbol& pod_uid);

  workqueue::Outcome Reconcile(const api::ObjectKey& key, const std::stop_token& stop);

 private:
  static constexpr size_t kRememberedDeletions = 1000;

  // What is known of the pod with some UID.
  enum class Fate : std::uint8_t { kLives, kLivesUncached, kDone, kReplaced, kGone };

  Result<Fate> FateOf(const api::ObjectKey& key, const Symbol& uid, const std::stop_token& stop);
  // Keeps `claim` up with the writes.
  Status Free(api::Ptr<Claim>& claim, const std::vector<api::Reservation>& remaining,
              const std::stop_token& stop);
  Status DeleteIfAbandoned(const Claim& claim, const std::stop_token& stop);

  client::Client& client_;
  Overlay<api::Pod>& pods_;
  Overlay<Claim>& claims_;
  const cache::Index<Claim> claims_by_pod_;

  Mutex mutex_;
  Lru<Symbol, bool> deleted_ GUARDED_BY(mutex_){kRememberedDeletions};  // By UID.
};

}  // namespace skiff::controller::resourceclaim
