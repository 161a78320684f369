#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "pkg/controller/controller.h"
#include "pkg/controller/ownership.h"

namespace skiff::controller {

// For Trigger::on_update: whether any of these members, of the type or of its ObjectMeta, differs.
// Most are interned, and compare as numbers.
//   Changed(&api::Pod::labels, &api::ObjectMeta::deletion_time)
template <class... Members>
auto Changed(Members... members) {
  return [=](const auto& before, const auto& after) {
    const auto differs = [&](auto member) {
      if constexpr (std::is_invocable_v<decltype(member), const api::ObjectMeta&>) {
        return std::invoke(member, before.meta) != std::invoke(member, after.meta);
      } else {
        return std::invoke(member, before) != std::invoke(member, after);
      }
    };
    return (differs(members) || ...);
  };
}

// Which of a resource's events queue keys. Additions and deletions always do.
template <class T>
struct Trigger {
  std::function<bool(const T& before, const T& after)> on_update;  // Unset: every update.
  Duration delay{};  // Gathers the changes of that long into one pass.
  // Whether taking the lead treats everything cached as added. Turn it off where For finds the
  // same keys.
  bool replay = true;
};

// A queue, the events that feed it, and its workers. A standby's events cost nothing. It holds no
// thread at rest.
//
// Wire it in the controller's constructor, and call Start from Run. Make it the controller's last
// member: its destructor waits for the workers, which use the others.
class ControlLoop {
 public:
  using Keys = std::vector<workqueue::Key>;

  ControlLoop(const Context& context, workqueue::QueueOptions queue, int workers,
              workqueue::Reconciler reconcile)
      : queue_(context.MakeQueue(std::move(queue))),
        worker_count_(workers),
        reconcile_(std::move(reconcile)) {}

  // Each object queues its own key, in a resync too.
  template <class T>
  void For(const cache::Lister<T>& objects, std::type_identity_t<Trigger<T>> trigger = {}) {
    if (trigger.on_update) {
      trigger.on_update = [matters = std::move(trigger.on_update)](const T& a, const T& b) {
        return &a == &b || matters(a, b);
      };
    }
    Watches(objects, [](const T& object) { return Keys{object.meta.key()}; }, std::move(trigger));
  }

  // Each object queues its controller, if that is among `owners`. REQUIRES: For(owners).
  template <class T, class Owner>
  void Owns(const cache::Lister<T>& objects, const cache::Lister<Owner>& owners,
            std::type_identity_t<Trigger<T>> trigger = {}) {
    trigger.replay = false;
    const auto controller = [owners](const T& object) {
      const api::Ptr<Owner> owner = FindController(owners, object.meta);
      return owner ? Keys{owner->meta.key()} : Keys();
    };
    Watches(objects, controller, std::move(trigger));
  }

  // Each object queues the keys that `keys_of` gives, for its old state and for its new one. That
  // runs on the informer's thread, and may only read caches.
  template <class T>
  void Watches(const cache::Lister<T>& objects,
               std::type_identity_t<std::function<Keys(const T&)>> keys_of,
               std::type_identity_t<Trigger<T>> trigger = {}) {
    if (trigger.replay) {
      replays_.push_back({objects.informer(), [keys_of](const api::Object& object) {
                            return keys_of(static_cast<const T&>(object));
                          }});
    }
    objects.AddHandler([this, keys_of = std::move(keys_of), trigger = std::move(trigger)](
                           const T* before, const T* after) {
      if (before && after && trigger.on_update && !trigger.on_update(*before, *after)) return;
      if (!queue_.IsOpen()) return;
      Add(before ? keys_of(*before) : Keys(), after ? keys_of(*after) : Keys(), trigger.delay);
    });
  }

  // Starts the workers, queues what the caches hold, and returns.
  void Start(const std::stop_token& stop);

  // For keys that no event names.
  workqueue::WorkQueue& queue() { return queue_; }

 private:
  struct Replay {
    std::shared_ptr<cache::Informer> informer;
    std::function<Keys(const api::Object&)> keys_of;
  };

  void Add(Keys keys, const Keys& more, Duration delay);

  workqueue::WorkQueue queue_;
  const int worker_count_;
  const workqueue::Reconciler reconcile_;
  std::vector<Replay> replays_;
  std::optional<workqueue::Workers> workers_;
};

}  // namespace skiff::controller
