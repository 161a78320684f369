#include "pkg/controller/storage/expander/controller.h"

#include "pkg/api/storage/disks.h"
#include "pkg/base/strings.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller::expander {
namespace {

using storage::Claim;
using storage::Volume;
namespace annotation = storage::annotation;

constexpr int kWorkers = 10;

bool HasGrown(const Claim& before, const Claim& after) {
  return after.request.amount() > before.request.amount() ||
         after.capacity.amount() > before.capacity.amount();
}

class Expander final : public Controller {
 public:
  explicit Expander(Context& context)
      : client_(context.client),
        events_(context.events),
        claims_(context.Require<Claim>()),
        volumes_(context.Require<Volume>()),
        loop_(context, {.name = "volume_expand"}, kWorkers,
              std::bind_front(&Expander::Reconcile, this)) {
    loop_.Watches(claims_,
                  [](const Claim& claim) {
                    return claim.phase == "Bound" ? ControlLoop::Keys{claim.meta.key()}
                                                  : ControlLoop::Keys();
                  },
                  {.on_update = &HasGrown});
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<Claim> claim = claims_.Find(key);
    if (!claim || claim->phase != "Bound") return workqueue::Settled{};
    const api::Ptr<Volume> volume = volumes_.Find({.name = claim->volume_name});
    if (!volume || !storage::IsHeldBy(*volume, *claim)) return workqueue::Retry{};
    std::optional<Expansion> expansion = PlanExpansion(*claim, *volume);
    if (!expansion) return workqueue::Settled{};

    events_.Record({.object = api::ReferenceTo(Claim::kResource, claim->meta),
                    .type = client::kNormal,
                    .reason = "ExternalExpanding",
                    .message = std::move(expansion->message)});
    if (expansion->resizer.empty()) return workqueue::Settled{};
    const Json metadata =
        Json::Object({{"uid", claim->meta.uid},
                      {"annotations", Json::Object({{annotation::kResizer, expansion->resizer}})}});
    // The role allows only the status, through which annotations pass too.
    const client::Patch patch{.subresource = "status",
                              .body = Json::Object({{"metadata", metadata}}),
                              .reason = StrCat("it is to be expanded by ", expansion->resizer)};
    return workqueue::SettledIfOk(client_.SendPatch<Claim>(key, patch, stop).status());
  }

  client::Client& client_;
  client::EventRecorder& events_;
  const cache::Lister<Claim> claims_;
  const cache::Lister<Volume> volumes_;
  ControlLoop loop_;
};

}  // namespace

std::optional<Expansion> PlanExpansion(const Claim& claim, const Volume& volume) {
  if (claim.request.amount() <= claim.capacity.amount() &&
      !volume.annotations.Has(annotation::kPreResize)) {
    return std::nullopt;
  }
  const api::MigratedPlugin* plugin = api::FindMigratedSource(volume.source);
  if (plugin == nullptr)
    return Expansion{.message = "waiting for an external controller to expand this PVC"};
  return Expansion{.message = StrCat("CSI migration enabled for ", plugin->name,
                                     "; waiting for external resizer to expand the pvc"),
                   .resizer = claim.annotations.Get(annotation::kResizer) == plugin->driver
                                  ? ""
                                  : plugin->driver};
}

Definition Define() {
  return {.name = "persistentvolume-expander-controller",
          .alias = "persistentvolume-expander",
          .client_name = "expand-controller",
          .event_source = "volume_expand",
          .create = &Create<Expander>,
          .rights = {ToWatch("", {"persistentvolumes", "persistentvolumeclaims"}),
                     {"", {"persistentvolumeclaims/status"}, {"patch"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::expander
