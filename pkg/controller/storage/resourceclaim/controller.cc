#include "pkg/controller/storage/resourceclaim/controller.h"

#include <atomic>

#include "pkg/controller/control_loop.h"
#include "pkg/controller/storage/live.h"
#include "pkg/controller/storage/resourceclaim/provider.h"
#include "pkg/controller/storage/resourceclaim/releaser.h"

namespace skiff::controller::resourceclaim {
namespace {

using Keys = ControlLoop::Keys;

constexpr int kWorkers = 50;

// The queue has the keys of claims, and with this before their names those of pods.
constexpr std::string_view kPodPrefix = "pod/";

workqueue::Key PodKey(const Symbol& ns, const Symbol& name) {
  return {.ns = ns, .name = StrCat(kPodPrefix, name)};
}

Keys PodKeys(const std::vector<api::Ptr<api::Pod>>& pods) {
  Keys keys;
  for (const api::Ptr<api::Pod>& pod : pods) keys.push_back(PodKey(pod->meta.ns, pod->meta.name));
  return keys;
}

class ResourceClaims final : public Controller {
 public:
  explicit ResourceClaims(Context& context)
      : pods_(context),
        claims_(context, kControllerIndex, &ControllerKey,
                {.on_overdue = std::bind_front(&ResourceClaims::OnOverdue, this)}),
        provider_(context, pods_, claims_),
        releaser_(context, pods_, claims_),
        reporting_(context.metrics.OnScrape(std::bind_front(&ResourceClaims::Report, this))),
        loop_(context, {.name = "resource_claim"}, kWorkers,
              std::bind_front(&ResourceClaims::Reconcile, this)) {
    storage::MakeOptional<Claim>(context);
    pods_.cache().AddHandler([this](const api::Pod* before, const api::Pod* after) {
      if (after != nullptr || before->resource_claims.empty()) return;
      claims_.Forget(ControlledBy(before->meta));
      provider_.Forget(before->meta.uid);
      releaser_.NoteDeletion(before->meta.uid);
    });
    loop_.Watches(
        pods_.cache(), std::bind_front(&ResourceClaims::KeysOfPod, this),
        {.on_update = Changed(&api::Pod::resource_claims, &api::Pod::node_name, &IsDone)});
    loop_.For(claims_.cache());
    loop_.Watches(claims_.cache(),
                  [this](const Claim& claim) { return PodKeys(provider_.PodsOfClaim(claim.meta)); },
                  {.replay = false});
    loop_.Watches(provider_.templates(),
                  [this](const api::Object& each) {
                    return PodKeys(provider_.PodsOfTemplate(each.meta.key()));
                  },
                  {.replay = false});
  }

  void Run(const std::stop_token& stop) override {
    // An earlier leader's creation may still have been under way.
    for (const api::Ptr<api::Pod>& pod : pods_.cache().List()) {
      if (!pod->resource_claims.empty()) provider_.Doubt(pod->meta.uid);
    }
    leading_ = true;
    loop_.Start(stop);
  }

 private:
  Keys KeysOfPod(const api::Pod& pod) const {
    Keys keys;
    if (!pod.resource_claims.empty()) keys.push_back(PodKey(pod.meta.ns, pod.meta.name));
    for (const api::Ptr<Claim>& claim : releaser_.ClaimsOf(pod.meta))
      keys.push_back(claim->meta.key());
    return keys;
  }

  // A claim that we remember may have gone during a break in the watch.
  void OnOverdue(const Group& owner) {
    const api::Ptr<api::Pod> pod = pods_.cache().Find({.ns = owner.first, .name = owner.second});
    if (pod && pod->meta.uid == owner.third) {
      provider_.Doubt(owner.third);
      loop_.queue().AddAfter(PodKey(owner.first, owner.second), 1s);
    }
    claims_.Forget(owner);
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const std::string_view name = key.name;
    if (!name.starts_with(kPodPrefix)) return releaser_.Reconcile(key, stop);
    return provider_.Reconcile({.ns = key.ns, .name = name.substr(kPodPrefix.size())}, stop);
  }

  void Report(metrics::Scrape& scrape) const {
    if (!leading_) return;
    std::map<std::pair<bool, bool>, int> counts;
    for (const api::Ptr<Claim>& claim : claims_.cache().List())
      ++counts[{claim->allocated, claim->admin_access}];
    for (const auto& [kind, count] : counts) {
      scrape.AddGauge(
          {.name = "resourceclaim_controller_resource_claims", .help = "ResourceClaims."},
          {{"allocated", kind.first ? "true" : "false"},
           {"admin_access", kind.second ? "true" : "false"}},
          count);
    }
  }

  Overlay<api::Pod> pods_;
  Overlay<Claim> claims_;  // Grouped by their controller.
  Provider provider_;
  Releaser releaser_;
  std::atomic<bool> leading_ = false;
  const metrics::Subscription reporting_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "resourceclaim-controller",
          .alias = "resource-claim-controller",
          .client_name = "resource-claim-controller",
          .event_source = "resource_claim",
          .create = &Create<ResourceClaims>,
          .rights = {ToWatch("", {"pods"}),
                     ToWatch("resource.k8s.io", {"resourceclaims", "resourceclaimtemplates"}),
                     {"", {"pods"}, {"get"}},
                     {"", {"pods/finalizers"}, {"update"}},
                     {"", {"pods/status"}, {"patch"}},
                     {"resource.k8s.io", {"resourceclaims"}, {"list", "create", "patch", "delete"}},
                     {"resource.k8s.io", {"resourceclaims/status"}, {"patch"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::resourceclaim
