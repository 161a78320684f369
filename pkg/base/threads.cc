#include "pkg/base/threads.h"

#include <glog/logging.h>

#include <system_error>
#include <utility>

#include "pkg/base/clock.h"

namespace skiff {
namespace {

constexpr Duration kRetryPause = 100ms;

bool TryToStart(const std::function<void()>& start) {
  try {
    start();
    return true;
  } catch (const std::system_error& error) {
    LOG_EVERY_T(WARNING, 60) << "cannot start a thread, so work may wait: " << error.what()
                             << ". Raise the limit on processes or on address space";
    return false;
  }
}

}  // namespace

std::jthread StartThread(const std::function<void(const std::stop_token&)>& work) {
  std::jthread thread;
  while (!TryToStart([&] { thread = std::jthread(work); })) SystemClock().Sleep(kRetryPause, {});
  return thread;
}

bool ThreadGroup::Start(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  const auto place = running_.emplace(running_.end());
  const bool started = TryToStart([&] {
    *place = std::thread([this, place, work = std::move(work)]() mutable {
      std::exchange(work, nullptr)();
      Retire(place);
    });
  });
  if (!started) running_.erase(place);
  return started;
}

void ThreadGroup::StartPatiently(const std::function<void()>& work, const std::stop_token& stop) {
  while (!Start(work) && SystemClock().Sleep(kRetryPause, stop)) {
  }
}

void ThreadGroup::Retire(Threads::iterator own) {
  std::unique_lock lock(mutex_);
  std::thread earlier = std::exchange(last_ended_, std::move(*own));
  running_.erase(own);
  if (running_.empty()) emptied_.notify_all();
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

void ThreadGroup::Join() {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [this] { return running_.empty(); });
  std::thread last = std::move(last_ended_);
  lock.unlock();
  if (last.joinable()) last.join();
}

}  // namespace skiff
