#include "pkg/base/thread_pool.h"

#include <algorithm>
#include <list>
#include <utility>

namespace skiff {
namespace {

constexpr size_t kMaxWidening = 8;

// A condition variable that is never freed, only lent again, so that it can be notified without the
// lock: under it, the woken thread would wake only to wait for that.
class LentSignal {
 public:
  LentSignal() {
    const std::scoped_lock lock(Spares().mutex);
    if (Spares().signals.empty()) Spares().signals.emplace_front();
    own_.splice(own_.begin(), Spares().signals, Spares().signals.begin());
  }
  ~LentSignal() {
    const std::scoped_lock lock(Spares().mutex);
    Spares().signals.splice(Spares().signals.begin(), own_);
  }

  std::condition_variable& get() { return own_.front(); }

 private:
  struct Stock {
    std::mutex mutex;
    std::list<std::condition_variable> signals;
  };
  static Stock& Spares() {
    static auto* const kStock = new Stock;
    return *kStock;
  }

  std::list<std::condition_variable> own_;
};

}  // namespace

ThreadPool::ThreadPool(size_t width, Clock& clock)
    : width_(width), clock_(clock), backlog_timer_(clock, [this] { RelieveBacklog(); }) {
  const std::scoped_lock lock(mutex_);
  AddThreadLocked();
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
    for (std::condition_variable* idle : idle_) idle->notify_one();
  }
  threads_.Join();
}

void ThreadPool::Post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (ending_) return;
  tasks_.push_back(std::move(task));
  if (!idle_.empty()) {
    std::condition_variable* idle = idle_.back();
    idle_.pop_back();
    lock.unlock();
    idle->notify_one();
    return;
  }
  if (thread_count_ < width_) AddThreadLocked();
  WatchBacklogLocked();
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (AwaitTask(lock)) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    progressed_ = true;
  }
  --thread_count_;
}

bool ThreadPool::AwaitTask(std::unique_lock<std::mutex>& lock) {
  const Instant deadline = clock_.Now() + kThreadIdleTime;
  thread_local LentSignal signal;
  std::condition_variable& woken = signal.get();
  while (tasks_.empty() && !ending_) {
    const bool overdue = clock_.Now() >= deadline;
    if (overdue && thread_count_ > 1) break;
    idle_.push_back(&woken);
    clock_.WaitUntil(woken, lock, overdue ? Instant::max() : deadline);
    std::erase(idle_, &woken);
  }
  return !tasks_.empty() && !ending_;
}

void ThreadPool::AddThreadLocked() {
  if (thread_count_ < kMaxWidening * width_ && threads_.Start([this] { Work(); })) ++thread_count_;
}

void ThreadPool::WatchBacklogLocked() {
  if (std::exchange(watching_backlog_, true)) return;
  progressed_ = false;
  backlog_timer_.Set(clock_.Now() + kPatience);
}

void ThreadPool::RelieveBacklog() {
  const std::scoped_lock lock(mutex_);
  watching_backlog_ = false;
  if (tasks_.empty() || ending_) return;
  for (size_t i = 0; !progressed_ && i < std::min(width_, tasks_.size()); ++i) AddThreadLocked();
  WatchBacklogLocked();
}

}  // namespace skiff
