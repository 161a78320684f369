#pragma once

#include <glog/logging.h>

#include <functional>
#include <memory>
#include <utility>

#include "pkg/api/workload.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller::workloads {

// The owners of one kind and their dependents, as their controller best knows them, and the events
// that queue an owner. Thread-safe.
template <std::derived_from<api::Workload> Owner, class Dependent>
class Owners {
 public:
  explicit Owners(Context& context) : Owners(context, std::make_shared<Overlay<Owner>>(context)) {}
  // Owners with two kinds of dependents share one overlay.
  Owners(Context& context, std::shared_ptr<Overlay<Owner>> owners)
      : client_(context.client),
        owners_(std::move(owners)),
        by_namespace_(IndexByNamespace(owners_->cache())),
        dependents_(context, kControllerIndex, &ControllerKey,
                    {.on_overdue = std::bind_front(&Owners::OnOverdue, this)}) {}

  // `matters` says which updates of a dependent queue its controller.
  using Matters = std::function<bool(const Dependent&, const Dependent&)>;
  void Wire(ControlLoop& loop, Matters matters) {
    WireDependents(loop, std::move(matters));
    loop.For(owners_->cache());
  }

  // The same for the second kind.
  void WireDependents(ControlLoop& loop, Matters matters) {
    queue_ = &loop.queue();
    owners_->cache().AddHandler([this](const Owner* before, const Owner* after) {
      if (after == nullptr) dependents_.Forget(ControlledBy(before->meta));
    });
    loop.Owns(dependents_.cache(), owners_->cache(), {.on_update = std::move(matters)});
    loop.Watches(
        dependents_.cache(), std::bind_front(&Owners::Adopters, this),
        {.on_update = Changed(&Dependent::labels, &api::ObjectMeta::owners), .replay = false});
  }

  // Instead of Wire, for owners of very many dependents: only a new generation queues one at once,
  // and other changes are gathered for the trigger's delay.
  void WireGathering(ControlLoop& loop, Trigger<Dependent> trigger) {
    queue_ = &loop.queue();
    owners().cache().AddHandler([this, delay = trigger.delay](const Owner* was, const Owner* is) {
      if (is == nullptr) dependents_.Forget(ControlledBy(was->meta));
      if (was && is && was->generation == is->generation) queue_->AddAfter(is->meta.key(), delay);
    });
    loop.For(owners().cache(), {.on_update = Changed(&Owner::generation)});
    loop.Owns(dependents_.cache(), owners().cache(), trigger);
    trigger.on_update = Changed(&Dependent::labels, &api::ObjectMeta::owners);
    trigger.replay = false;
    loop.Watches(dependents_.cache(), std::bind_front(&Owners::Adopters, this), trigger);
  }

  // Null where a pass has nothing to work on.
  api::Ptr<Owner> Find(const api::ObjectKey& key) {
    api::Ptr<Owner> owner = owners_->cache().Find(key) ? owners_->Find(key) : nullptr;
    if (!owner || IsUsable(owner->selector)) return owner;
    LOG(WARNING) << Owner::kResource.kind << ' ' << key
                 << " is left alone: its selector is empty, or has an unknown operator";
    return nullptr;
  }

  client::Client& client() { return client_; }
  workqueue::WorkQueue& queue() { return *queue_; }
  Overlay<Owner>& owners() { return *owners_; }
  Overlay<Dependent>& dependents() { return dependents_; }

 private:
  static bool IsUsable(const api::LabelSelector& selector) {
    return !selector.empty() && selector.IsUnderstood();
  }

  ControlLoop::Keys Adopters(const Dependent& dependent) const {
    ControlLoop::Keys keys;
    if (ControllerOf(dependent.meta) != nullptr) return keys;
    for (const api::Ptr<Owner>& owner : by_namespace_.Lookup({.first = dependent.meta.ns})) {
      if (owner->selector.Matches(dependent.labels)) keys.push_back(owner->meta.key());
    }
    return keys;
  }

  void OnOverdue(const Group& group) {
    if (group != OrphansIn(group.first)) queue_->Add({.ns = group.first, .name = group.second});
  }

  client::Client& client_;
  const std::shared_ptr<Overlay<Owner>> owners_;
  const cache::Index<Owner> by_namespace_;
  Overlay<Dependent> dependents_;
  workqueue::WorkQueue* queue_ = nullptr;
};

}  // namespace skiff::controller::workloads
