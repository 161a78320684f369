#pragma once

// The example of docs/adding-a-controller.md. It is no part of skiff.

#include <optional>
#include <string>
#include <string_view>

#include "pkg/api/namespace.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/overlay.h"

namespace skiff::controller::example {

inline constexpr settings::Setting<std::string> kDefaultTier{
    {.flag = "default-namespace-tier",
     .key = "namespaceTier.default",
     .preset = "bronze",
     .help = "The tier of a namespace that names none.",
     .choices = "bronze,silver,gold"}};

// Pure: no I/O, locks or clock. Nothing where the namespace needs no write.
std::optional<client::Patch> PlanTier(const api::Namespace& space, std::string_view tier);

// Gives the label example.com/tier to each namespace that lacks it.
class TierController final : public Controller {
 public:
  explicit TierController(Context& context);

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);

 private:
  Overlay<api::Namespace> namespaces_;
  client::Client& client_;
  const std::string tier_;
  ControlLoop loop_;  // Last, since its workers use the others.
};

Definition Define();

}  // namespace skiff::controller::example
