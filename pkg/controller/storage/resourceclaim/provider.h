#pragma once

#include <cstdint>
#include <unordered_map>

#include "pkg/base/json_value.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/storage/resourceclaim/plan.h"

namespace skiff::controller::resourceclaim {

// Gives a pod its claims: makes, records and reserves them. Thread-safe, but for one pod.
class Provider {
 public:
  using Template = api::ResourceClaimTemplate;

  // `claims` are grouped by their controller.
  Provider(Context& context, Overlay<api::Pod>& pods, Overlay<Claim>& claims);

  const cache::Lister<Template>& templates() const { return templates_; }
  std::vector<api::Ptr<api::Pod>> PodsOfClaim(const api::ObjectMeta& claim) const;
  std::vector<api::Ptr<api::Pod>> PodsOfTemplate(const api::ObjectKey& key) const;

  workqueue::Outcome Reconcile(const api::ObjectKey& key, const std::stop_token& stop);

  // The pod may have a claim of which we do not know, so a live list precedes its next one.
  void Doubt(const Symbol& pod_uid);
  void Forget(const Symbol& pod_uid);

 private:
  using Entry = api::PodResourceClaim;

  api::Ptr<Claim> FindClaim(const api::Pod& pod, const Entry& entry);
  api::Ptr<Claim> FindOwn(const api::Pod& pod, const Entry& entry);
  bool InDoubt(const Symbol& pod_uid);
  Status ListLive(const api::ObjectKey& claim_template, const std::stop_token& stop);

  Status EnsureClaims(const api::Pod& pod, const std::stop_token& stop);
  // Both give null in a dry run.
  Result<api::Ptr<Claim>> AdoptOrCreate(const api::Pod& pod, const Entry& entry,
                                        const std::stop_token& stop);
  Result<api::Ptr<Claim>> Create(const api::Pod& pod, const Entry& entry,
                                 const std::stop_token& stop);
  void CountCreation(const JsonValue& claim, bool succeeded);
  Status Reserve(const api::Pod& pod, const std::stop_token& stop);

  client::Client& client_;
  client::Client& reader_;
  client::EventRecorder& events_;
  metrics::Registry& metrics_;
  Overlay<api::Pod>& pods_;
  Overlay<Claim>& claims_;
  const cache::Lister<Template> templates_;
  const cache::Index<api::Pod> pods_by_name_;

  Mutex mutex_;
  // By the pod's UID. They are numbered, so that a list ends only those that arose before it.
  std::unordered_map<Symbol, std::uint64_t> doubts_ GUARDED_BY(mutex_);
  std::uint64_t last_doubt_ GUARDED_BY(mutex_) = 0;
};

}  // namespace skiff::controller::resourceclaim
