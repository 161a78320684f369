#include "pkg/base/timer.h"

#include <map>
#include <set>
#include <utility>

#include "pkg/base/threads.h"

namespace skiff {

class Timer::Service {
 public:
  static std::shared_ptr<Service> For(Clock& clock) {
    static std::mutex mutex;
    static std::map<Clock*, std::weak_ptr<Service>> services;
    const std::scoped_lock lock(mutex);
    std::erase_if(services, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Service> service = services[&clock].lock();
    if (!service) services[&clock] = service = std::make_shared<Service>(clock);
    return service;
  }

  explicit Service(Clock& clock)
      : clock_(clock), thread_(StartThread([this](const std::stop_token& stop) { Run(stop); })) {}

  void Set(Timer& timer, Instant due) {
    const std::scoped_lock lock(mutex_);
    if (due == timer.due_) return;
    timers_.erase({std::exchange(timer.due_, due), &timer});
    if (due == Instant::max()) return;
    timers_.emplace(due, &timer);
    if (due < wakes_at_) changed_.notify_one();
  }

  void Remove(Timer& timer) {
    std::unique_lock lock(mutex_);
    // First, since the call may set the timer again.
    called_.wait(lock, [&] { return calling_ != &timer; });
    timers_.erase({timer.due_, &timer});
  }

 private:
  void Run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] {
      const std::scoped_lock lock(mutex_);
      changed_.notify_one();
    });
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      wakes_at_ = timers_.empty() ? Instant::max() : timers_.begin()->first;
      if (clock_.Now() < wakes_at_) {
        clock_.WaitUntil(changed_, lock, wakes_at_);
        continue;
      }
      Timer* timer = calling_ = timers_.extract(timers_.begin()).value().second;
      timer->due_ = Instant::max();
      lock.unlock();
      timer->on_due_();
      lock.lock();
      calling_ = nullptr;
      called_.notify_all();
    }
  }

  Clock& clock_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable called_;
  std::set<std::pair<Instant, Timer*>> timers_;
  Instant wakes_at_;
  Timer* calling_ = nullptr;
  std::jthread thread_;
};

Timer::Timer(Clock& clock, std::function<void()> on_due)
    : on_due_(std::move(on_due)), service_(Service::For(clock)) {}

Timer::~Timer() { service_->Remove(*this); }

void Timer::Set(Instant due) { service_->Set(*this, due); }

}  // namespace skiff
