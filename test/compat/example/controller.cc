#include "test/compat/example/controller.h"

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
    : namespaces_(context.Require<api::Namespace>()),
      client_(context.client),
      tier_(context.settings.Get(kDefaultTier)),
      queue_(context.MakeQueue({.name = "namespace_tier"})) {
  namespaces_.AddHandler([this](const api::Namespace* /*before*/, const api::Namespace* after) {
    if (after != nullptr) queue_.Add(after->meta.key());
  });
}

void TierController::Run(const std::stop_token& stop) {
  const workqueue::Workers workers(queue_, kWorkers,
                                   std::bind_front(&TierController::Reconcile, this), stop);
  // Until the workers opened it, the queue ignored the handler.
  for (const auto& space : namespaces_.List()) queue_.Add(space->meta.key());
}  // Waits here for the workers, which end at `stop`.

workqueue::Outcome TierController::Reconcile(const workqueue::Key& key,
                                             const std::stop_token& stop) {
  const api::Ptr<api::Namespace> space = namespaces_.Find(key);
  const std::optional<client::Patch> patch = space ? PlanTier(*space, tier_) : std::nullopt;
  if (!patch) return workqueue::Settled{};
  const Status status = client_.SendPatch<api::Namespace>(key, *patch, stop).status();
  return workqueue::SettledIfOk(status.IsNotFound() ? Status() : status);
}

Definition Define() {
  return {.name = "namespace-tier-controller",
          .client_name = "namespace-tier-controller",
          .event_source = "namespace-tier-controller",
          .settings = {kDefaultTier},
          .create = Create<TierController>};
}

}  // namespace skiff::controller::example
