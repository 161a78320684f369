#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "pkg/api/codec.h"
#include "pkg/base/lru.h"
#include "pkg/base/mutex.h"
#include "pkg/client/transport.h"
#include "pkg/controller/controller.h"

namespace skiff::manager {

// Notices that kube-controller-manager writes what a controller here writes too. It reads the
// managedFields in the events of the watches that are open anyway, and makes no request.
// Thread-safe.
class SecondManager {
 public:
  SecondManager(const std::vector<controller::Definition>& controllers, Clock& clock,
                metrics::Registry& metrics);
  ~SecondManager();

  // The same transport, whose watches this object reads along. It must outlive them.
  std::shared_ptr<client::Transport> Tap(std::shared_ptr<client::Transport> transport);

  // Only writes between these two count: before, the other program may have been the leader.
  void BeginLeading() { leading_since_ = clock_.WallNow(); }
  void EndLeading() { leading_since_ = Time::max(); }

  // Judges an object of `resource` that has just been added or changed.
  void Inspect(std::string_view resource, api::Encoded object);

 private:
  class TappedTransport;
  struct Duty;

  Clock& clock_;
  std::atomic<Time> leading_since_ = Time::max();
  Mutex mutex_;
  std::vector<Duty> duties_;
  Lru<size_t, bool> counted_ GUARDED_BY(mutex_){256};
};

}  // namespace skiff::manager
