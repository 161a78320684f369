#include "pkg/controller/cleanup/garbagecollector/discovery_loop.h"

#include <algorithm>

namespace skiff::controller::garbagecollector {
namespace {

constexpr Duration kDiscoveryPeriod = 30s;
constexpr Duration kDebounce = 200ms;
constexpr Duration kLeastDiscoveryGap = 1s;
// Discovery lags behind the CRD or APIService that changes it.
constexpr Duration kDiscoveryLag = 3s;

}  // namespace

void DiscoveryLoop::Run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] {
    const std::scoped_lock lock(mutex_);
    woken_.notify_all();
  });
  while (!stop.stop_requested()) {
    const Instant next = Step(stop);
    std::unique_lock lock(mutex_);
    while (!wake_ && !stop.stop_requested() && clock_.Now() < next) {
      clock_.WaitUntil(woken_, lock, next);
    }
    wake_ = false;
  }
}

Instant DiscoveryLoop::Step(const std::stop_token& stop) {
  const std::scoped_lock turn(turn_mutex_);
  const auto next_discovery = [this] {
    const std::scoped_lock lock(mutex_);
    return next_discovery_;
  };
  if (clock_.Now() >= next_discovery()) {
    const Status status = Discover(stop);
    failures_.Failed("garbage collector", status);
    if (status.ok()) failures_.Recovered("garbage collector: discovery works again");
  }
  const std::optional<Duration> pause = callbacks_.on_turn();
  return pause ? std::min(next_discovery(), clock_.Now() + *pause) : next_discovery();
}

void DiscoveryLoop::Request() {
  const std::scoped_lock lock(mutex_);
  const Instant due = std::max(clock_.Now() + kDebounce, last_discovery_ + kLeastDiscoveryGap);
  if (due >= next_discovery_) return;
  next_discovery_ = due;
  wake_ = true;
  woken_.notify_all();
}

void DiscoveryLoop::RequestWithFollowUp() {
  Request();
  const std::scoped_lock lock(mutex_);
  follow_up_ = clock_.Now() + kDiscoveryLag;
}

Status DiscoveryLoop::EnsureSince(Instant since, const std::stop_token& stop) {
  const std::scoped_lock turn(turn_mutex_);
  return discovered_ && *discovered_ >= since ? Status() : Discover(stop);
}

Status DiscoveryLoop::Discover(const std::stop_token& stop) {
  const Instant began = clock_.Now();
  {
    // Before the request, so that a change during it asks for another.
    const std::scoped_lock lock(mutex_);
    last_discovery_ = began;
    next_discovery_ = began < follow_up_ ? began + kLeastDiscoveryGap : began + kDiscoveryPeriod;
  }
  const Result<client::Discovery> discovery = client::Discover(client_, stop);
  const bool usable = discovery && !discovery->served.empty();
  if (usable) {
    callbacks_.on_answer(*discovery);
    discovered_ = began;
  } else if (!stop.stop_requested()) {
    callbacks_.on_failure();
  }

  const std::scoped_lock lock(mutex_);
  wake_ = true;
  woken_.notify_all();
  if (usable) return {};
  next_discovery_ = std::min(next_discovery_, clock_.Now() + backoff_.Next(clock_.Now()));
  return discovery ? Failed("discovery found no resource") : discovery.error();
}

}  // namespace skiff::controller::garbagecollector
