#include "pkg/controller/control_loop.h"

namespace skiff::controller {

void ControlLoop::Start(const std::stop_token& stop) {
  // The queue opens first, so that no event falls between the two.
  workers_.emplace(queue_, worker_count_, reconcile_, stop);
  for (const Replay& replay : replays_) {
    for (const cache::ObjectPtr& object : replay.informer->store().List()) {
      Add(replay.keys_of(*object), {}, {});
    }
  }
}

void ControlLoop::Add(Keys keys, const Keys& more, Duration delay) {
  // A worker may take a key at once, and adding it again would then cost a second pass.
  if (keys != more) keys.insert(keys.end(), more.begin(), more.end());
  for (const workqueue::Key& key : keys) {
    if (delay > 0s) {
      queue_.AddAfter(key, delay);
    } else {
      queue_.Add(key);
    }
  }
}

}  // namespace skiff::controller
