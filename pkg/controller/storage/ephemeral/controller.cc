#include "pkg/controller/storage/ephemeral/controller.h"

#include "pkg/base/strings.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/storage/claims.h"
#include "pkg/controller/storage/live.h"
#include "pkg/controller/storage/pod_claims.h"

namespace skiff::controller::ephemeral {
namespace {

using storage::Claim;

constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-ephemeralvolume-syncs",
     .key = "ephemeralVolume.workers",
     .preset = "5",
     .help = "How many pods get the claims of their ephemeral volumes at once.",
     .min = 1,
     .configz = "EphemeralVolumeController.ConcurrentEphemeralVolumeSyncs"}};

bool IsEphemeral(const api::PodVolume& volume) {
  return volume.kind == api::PodVolume::Kind::kEphemeral;
}

class EphemeralVolumes final : public Controller {
 public:
  explicit EphemeralVolumes(Context& context)
      : client_(context.client),
        events_(context.events),
        pods_(context.Require<api::Pod>()),
        pods_by_claim_(storage::IndexPodsByClaim(pods_)),
        claims_(context),
        creations_(context.metrics.GetCounter(
            {.name = "ephemeral_volume_controller_create_total",
             .help = "Attempts to create the claim of an ephemeral volume."})),
        failures_(context.metrics.GetCounter(
            {.name = "ephemeral_volume_controller_create_failures_total",
             .help = "Failed attempts to create the claim of an ephemeral volume."})),
        loop_(context, {.name = "ephemeral_volume"}, context.settings.Get(kWorkers),
              std::bind_front(&EphemeralVolumes::Reconcile, this)) {
    loop_.Watches(pods_,
                  [](const api::Pod& pod) {
                    return std::ranges::any_of(pod.volumes, IsEphemeral)
                               ? ControlLoop::Keys{pod.meta.key()}
                               : ControlLoop::Keys();
                  },
                  {.on_update = Changed(&api::Pod::volumes)});
    claims_.cache().AddHandler([this](const Claim* before, const Claim* after) {
      if (after != nullptr) return;
      for (const auto& pod : pods_by_claim_.Lookup(storage::ByKey(before->meta.key())))
        loop_.queue().Add(pod->meta.key());
    });
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Pod> pod = pods_.Find(key);
    if (!pod || pod->meta.terminating()) return workqueue::Settled{};
    workqueue::Outcome outcome = workqueue::Settled{};
    for (const api::PodVolume& volume : pod->volumes) {
      if (!IsEphemeral(volume)) continue;
      const Status status = Ensure(pod->meta, volume, stop);
      if (!status.ok()) {
        Complain(pod->meta, volume, status);
        return workqueue::Retry{.cause = status};
      }
      // A claim that the cache lacks may come and go without an event.
      const api::ObjectKey claim{.ns = key.ns, .name = volume.source};
      if (claims_.Find(claim) && !claims_.cache().Find(claim))
        outcome = workqueue::Revisit{kRecordPatience};
    }
    return outcome;
  }

  Status Ensure(const api::ObjectMeta& pod, const api::PodVolume& volume,
                const std::stop_token& stop) {
    const api::ObjectKey key{.ns = pod.ns, .name = volume.source};
    if (const api::Ptr<Claim> claim = claims_.Find(key)) {
      if (IsControlledBy(claim->meta, pod)) return {};
      return Failed(StrCat("PVC ", key.ToString(), " was not created for pod ",
                           pod.key().ToString(), " (pod is not owner)"));
    }
    const auto live = client_.Get<api::Pod>(pod.key(), stop);
    if (!live) return live.error().ProvesAbsent(pod.name) ? Status() : live.error();
    if (live->typed->meta.uid != pod.uid || live->typed->meta.terminating()) return {};
    const JsonValue claim = PlanClaim(pod, live->json, volume);
    if (claim.IsNull()) return Malformed("it has no volumeClaimTemplate");

    creations_.Increment();
    const std::string reason = StrCat("the pod ", pod.name, " has an ephemeral volume");
    const Status status =
        claims_.Record(client_.Create<Claim>(key, claim.ToJson(), reason, stop)).status();
    if (!status.ok()) failures_.Increment();
    return status.In(StrCat("create PVC ", key.name));
  }

  void Complain(const api::ObjectMeta& pod, const api::PodVolume& volume, const Status& error) {
    // A conflict only shows that the cache is behind.
    if (error.IsConflict() || error.fault() == Fault::kCancelled) return;
    events_.Record({.object = api::ReferenceTo(api::Pod::kResource, pod),
                    .type = client::kWarning,
                    .reason = "FailedBinding",
                    .message = StrCat("ephemeral volume ", volume.name, ": ", error.message())});
  }

  const client::DynamicClient client_;
  client::EventRecorder& events_;
  const cache::Lister<api::Pod> pods_;
  const cache::Index<api::Pod> pods_by_claim_;
  Overlay<Claim> claims_;
  metrics::Counter& creations_;
  metrics::Counter& failures_;
  ControlLoop loop_;
};

}  // namespace

JsonValue PlanClaim(const api::ObjectMeta& pod, const JsonValue& pod_json,
                    const api::PodVolume& volume) {
  const JsonValue::Array* volumes = pod_json["spec"]["volumes"].AsArray();
  if (volumes == nullptr) return {};
  for (const JsonValue& entry : *volumes) {
    const JsonValue& claim_template = entry["ephemeral"]["volumeClaimTemplate"];
    if (entry["name"] != JsonValue(Json(volume.name)) || claim_template.IsNull()) continue;
    JsonValue claim = storage::ClaimFromTemplate(Claim::kResource, claim_template, pod);
    claim.Edit("metadata").Set("name", Json(volume.source));
    return claim;
  }
  return {};
}

Definition Define() {
  return {.name = "ephemeral-volume-controller",
          .alias = "ephemeral-volume",
          .client_name = "ephemeral-volume-controller",
          .event_source = "ephemeral_volume",
          .qps_factor = storage::kRequestsPerWrite,
          .burst_factor = storage::kRequestsPerWrite,
          .settings = {kWorkers},
          .create = &Create<EphemeralVolumes>,
          .rights = {ToWatch("", {"pods", "persistentvolumeclaims"}),
                     {"", {"pods"}, {"get"}},
                     {"", {"pods/finalizers"}, {"update"}},
                     {"", {"persistentvolumeclaims"}, {"create"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::ephemeral
