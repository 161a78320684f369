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

// An ended thread keeps its stack until it is joined. Each joins the one that ended before it, in
// whatever group, so one at most is left.
struct LastEnded {
  std::mutex mutex;
  std::thread thread;

  static LastEnded& Get() {
    static auto* const kOnly = new LastEnded;
    return *kOnly;
  }
};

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
  std::thread earlier;
  {
    LastEnded& last = LastEnded::Get();
    const std::scoped_lock lock(mutex_, last.mutex);
    earlier = std::exchange(last.thread, std::move(*own));
    running_.erase(own);
    if (running_.empty()) emptied_.notify_all();
  }
  if (earlier.joinable()) earlier.join();
}

void ThreadGroup::Join() {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [this] { return running_.empty(); });
  lock.unlock();
  // Under the lock, or the Join of another group would find nothing, and return too early.
  LastEnded& last = LastEnded::Get();
  const std::scoped_lock last_lock(last.mutex);
  if (last.thread.joinable()) last.thread.join();
}

}  // namespace skiff
