#include "test/example/controller.h"

#include "pkg/controller/conflicts.h"

namespace skiff::controller::example {
namespace {

constexpr std::string_view kTierLabel = "example.com/tier";
constexpr int kWorkers = 2;

}  // namespace

std::optional<client::Patch> PlanTier(const api::Namespace& space, std::string_view tier) {
  if (space.meta.terminating() || space.labels.Has(kTierLabel)) return std::nullopt;
  // The cache may be stale. With the resourceVersion, a tier that was set meanwhile survives.
  const Json metadata = Json::Object({{"resourceVersion", space.meta.resource_version},
                                      {"labels", Json::Object({{kTierLabel, tier}})}});
  return client::Patch{.body = Json::Object({{"metadata", metadata}}), .reason = "it has no tier"};
}

TierController::TierController(Context& context)
    : namespaces_(context),
      client_(context.client),
      tier_(context.settings.Get(kDefaultTier)),
      loop_(context, {.name = "namespace_tier"}, kWorkers,
            std::bind_front(&TierController::Reconcile, this)) {
  loop_.For(namespaces_.cache(), {.on_update = Changed(&api::Namespace::labels)});
}

workqueue::Outcome TierController::Reconcile(const workqueue::Key& key,
                                             const std::stop_token& stop) {
  const Status status = RetryOnConflict([&](bool again) -> Status {
    const Result<api::Ptr<api::Namespace>> space =
        again ? namespaces_.Get(key, stop) : namespaces_.Find(key);
    const std::optional<client::Patch> patch =
        space && *space ? PlanTier(**space, tier_) : std::nullopt;
    if (!patch) return space.status();
    return namespaces_.Record(client_.SendPatch<api::Namespace>(key, *patch, stop)).status();
  });
  return workqueue::SettledIfOk(status.ProvesAbsent(key.name) ? Status() : status);
}

Definition Define() {
  return {.name = "namespace-tier-controller",
          .client_name = "namespace-tier-controller",
          .event_source = "namespace-tier-controller",
          .settings = {kDefaultTier},
          .create = Create<TierController>,
          .rights = {ToWatch("", {"namespaces"}), {"", {"namespaces"}, {"get", "patch"}}}};
}

}  // namespace skiff::controller::example
