#include "pkg/workqueue/queue.h"

#include <algorithm>
#include <utility>

#include "pkg/base/thread_pool.h"

namespace skiff::workqueue {
namespace {

constexpr Duration kStaffingRetry = 100ms;

metrics::Histogram& Seconds(metrics::Registry& registry, const metrics::Family& family,
                            const std::string& name) {
  return registry.GetHistogram(family, {1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10},
                               {{"name", name}});
}

}  // namespace

WorkQueue::WorkQueue(QueueOptions options, Clock& clock, metrics::Registry& metrics)
    : options_(std::move(options)),
      clock_(clock),
      metrics_(metrics),
      adds_(metrics.GetCounter(
          {.name = "workqueue_adds_total", .help = "Keys added, without duplicates."},
          {{"name", options_.name}})),
      retries_(metrics.GetCounter(
          {.name = "workqueue_retries_total", .help = "Keys added with a delay."},
          {{"name", options_.name}})),
      wait_seconds_(Seconds(
          metrics, {.name = "workqueue_queue_duration_seconds", .help = "How long keys waited."},
          options_.name)),
      work_seconds_(Seconds(
          metrics,
          {.name = "workqueue_work_duration_seconds", .help = "How long work on a key took."},
          options_.name)),
      limiter_(options_.base_delay),
      reporting_(metrics.OnScrape([this](metrics::Scrape& scrape) { Report(scrape); })) {}

void WorkQueue::Open() {
  const std::scoped_lock lock(mutex_);
  open_ = true;
}

bool WorkQueue::IsOpen() const {
  const std::scoped_lock lock(mutex_);
  return AcceptsLocked();
}

void WorkQueue::ShutDown() {
  const std::scoped_lock lock(mutex_);
  shut_down_ = true;
  changed_.notify_all();
  ended_.notify_all();
}

void WorkQueue::Add(const Key& key) {
  std::unique_lock lock(mutex_);
  if (!AcceptsLocked()) return;
  const size_t ready_before = ready_.size();
  AddLocked(key);
  if (ready_.size() == ready_before) return;
  StaffLocked();
  // Under the lock, the worker would wake only to wait for it.
  lock.unlock();
  changed_.notify_one();
}

void WorkQueue::AddAfter(const Key& key, Duration delay) {
  const std::scoped_lock lock(mutex_);
  if (AcceptsLocked()) AddAfterLocked(key, delay);
}

void WorkQueue::AddRateLimited(const Key& key, std::optional<Duration> max_delay) {
  const std::scoped_lock lock(mutex_);
  if (!AcceptsLocked()) return;
  AddAfterLocked(key,
                 limiter_.NextDelay(key, max_delay.value_or(options_.max_delay), clock_.Now()));
}

void WorkQueue::Forget(const Key& key) {
  const std::scoped_lock lock(mutex_);
  limiter_.Forget(key);
}

std::optional<Key> WorkQueue::Get(const std::stop_token& stop) { return Take(nullptr, stop); }

std::optional<Key> WorkQueue::GetOrLeave(Crew& crew, const std::stop_token& stop) {
  return Take(&crew, stop);
}

std::optional<Key> WorkQueue::Take(Crew* crew, const std::stop_token& stop) {
  const Instant idle_until = crew == nullptr ? Instant::max() : clock_.Now() + kThreadIdleTime;
  const std::stop_callback wake(stop, [this] {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  });
  std::unique_lock lock(mutex_);
  while (true) {
    const bool ended = shut_down_ || stop.stop_requested();
    if (!ended) FireTimersLocked();
    if (!ended && !ready_.empty()) break;
    if (ended || clock_.Now() >= idle_until) {
      if (crew != nullptr) --crew->size;
      return std::nullopt;
    }
    clock_.WaitUntil(changed_, lock,
                     timers_.empty() ? idle_until : std::min(idle_until, timers_.begin()->first));
  }
  Key key = std::move(ready_.front());
  ready_.pop_front();
  const Instant now = clock_.Now();
  const Stay wait = wanted_.extract(key).mapped();
  wait_seconds_.Observe(ToSeconds(now - wait.since));
  held_.emplace(key, Stay{.since = now, .last_added = wait.last_added});
  // This worker may have been the only one that knew of the next timer.
  if (!timers_.empty() && crews_.empty()) changed_.notify_one();
  return key;
}

void WorkQueue::Done(const Key& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto held = held_.extract(key))
    work_seconds_.Observe(ToSeconds(clock_.Now() - held.mapped().since));
  if (!wanted_.contains(key)) return;
  ready_.push_back(key);
  changed_.notify_one();
}

int WorkQueue::Failures(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  return limiter_.Failures(key);
}

std::optional<Instant> WorkQueue::LastAdded(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto held = held_.find(key);
  return held == held_.end() ? std::nullopt : std::optional(held->second.last_added);
}

size_t WorkQueue::Depth() {
  const std::scoped_lock lock(mutex_);
  FireTimersLocked();
  return ready_.size();
}

void WorkQueue::AddLocked(const Key& key) {
  const Instant now = clock_.Now();
  const auto [wanted, is_new] = wanted_.try_emplace(key, Stay{.since = now});
  const auto held = held_.find(key);
  wanted->second.last_added = now;
  if (held != held_.end()) held->second.last_added = now;
  if (!is_new) return;
  adds_.Increment();
  if (held == held_.end()) ready_.push_back(key);
}

void WorkQueue::AddAfterLocked(const Key& key, Duration delay) {
  retries_.Increment();
  if (delay <= 0s) {
    AddLocked(key);
    changed_.notify_one();
    StaffLocked();
    return;
  }
  const Instant now = clock_.Now();
  const Instant due = now + std::min(delay, Instant::max() - now);
  const auto [entry, is_new] = timer_of_.try_emplace(key);
  if (!is_new) {
    if (entry->second->first <= due) return;
    timers_.erase(entry->second);
  }
  entry->second = timers_.emplace(due, key);
  if (entry->second == timers_.begin() && crews_.empty()) changed_.notify_one();
  StaffLocked();
}

void WorkQueue::FireTimersLocked() {
  while (!timers_.empty() && timers_.begin()->first <= clock_.Now()) {
    const auto timer = timers_.extract(timers_.begin());
    timer_of_.erase(timer.mapped());
    AddLocked(timer.mapped());
    changed_.notify_one();
  }
  StaffLocked();
}

void WorkQueue::AddCrew(Crew& crew) {
  const std::scoped_lock lock(mutex_);
  if (!alarm_) {
    alarm_.emplace(clock_, [this] {
      const std::scoped_lock ringing(mutex_);
      alarm_at_ = Instant::max();
      FireTimersLocked();
    });
  }
  crews_.push_back(&crew);
  StaffLocked();
}

void WorkQueue::RemoveCrew(Crew& crew, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] {
    const std::scoped_lock lock(mutex_);
    ended_.notify_all();
  });
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return shut_down_ || stop.stop_requested(); });
  std::erase(crews_, &crew);
}

void WorkQueue::StaffLocked() {
  if (crews_.empty() || shut_down_) return;
  Instant due = timers_.empty() ? Instant::max() : timers_.begin()->first;
  auto unattended = std::ssize(ready_) + std::ssize(held_);
  for (const Crew* crew : crews_) unattended -= crew->size;
  for (Crew* crew : crews_) {
    for (; unattended > 0 && crew->size < crew->limit; --unattended, ++crew->size) {
      if (crew->start_worker()) continue;
      due = std::min(due, clock_.Now() + kStaffingRetry);
      break;
    }
  }
  if (due < alarm_at_) alarm_->Set(alarm_at_ = due);
}

void WorkQueue::Report(metrics::Scrape& scrape) {
  const std::scoped_lock lock(mutex_);
  FireTimersLocked();
  Duration unfinished{};
  Duration longest{};
  for (const auto& [key, held] : held_) {
    unfinished += clock_.Now() - held.since;
    longest = std::max(longest, clock_.Now() - held.since);
  }
  const metrics::Labels labels{{"name", options_.name}};
  scrape.AddGauge({.name = "workqueue_depth", .help = "Keys waiting."}, labels,
                  static_cast<double>(wanted_.size()));
  scrape.AddGauge(
      {.name = "workqueue_unfinished_work_seconds", .help = "Summed age of the work in progress."},
      labels, ToSeconds(unfinished));
  scrape.AddGauge({.name = "workqueue_longest_running_processor_seconds",
                   .help = "Age of the oldest work in progress."},
                  labels, ToSeconds(longest));
}

}  // namespace skiff::workqueue
