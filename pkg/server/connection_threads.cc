#include "pkg/server/connection_threads.h"

#include <chrono>
#include <system_error>
#include <utility>

namespace skiff::server {

ConnectionThreads::~ConnectionThreads() {
  std::unique_lock lock(mutex_);
  for (std::jthread& thread : running_) thread.request_stop();
  retired_.wait(lock, [this] { return running_.empty(); });
}

bool ConnectionThreads::Start(std::function<void(const std::stop_token&)> serve) {
  // A stopped thread may be waiting for a review, and then the next oldest goes too.
  constexpr std::chrono::milliseconds kPatience(100);
  std::unique_lock lock(mutex_);
  while (running_.size() >= capacity_) {
    for (std::jthread& thread : running_) {
      if (thread.request_stop()) break;
    }
    retired_.wait_for(lock, kPatience, [this] { return running_.size() < capacity_; });
  }

  const auto place = running_.emplace(running_.end());
  try {
    *place = std::jthread([this, place, serve = std::move(serve)](const std::stop_token& stop) {
      serve(stop);
      Retire(place);
    });
  } catch (const std::system_error&) {
    running_.erase(place);
    return false;
  }
  return true;
}

void ConnectionThreads::Retire(Threads::iterator thread) {
  std::jthread earlier;  // Joined once the lock is released.
  const std::scoped_lock lock(mutex_);
  earlier = std::exchange(last_retired_, std::move(*thread));
  running_.erase(thread);
  retired_.notify_all();
}

}  // namespace skiff::server
