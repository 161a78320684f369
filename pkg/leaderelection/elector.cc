#include "pkg/leaderelection/elector.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "pkg/base/backoff.h"
#include "pkg/base/random.h"
#include "pkg/base/strings.h"
#include "pkg/base/threads.h"

namespace skiff::leaderelection {
namespace {

constexpr metrics::Family kLeading{
    .name = "leader_election_master_status",
    .help = "1 while this process holds the named Lease, 0 while it stands by."};

constexpr double kCandidateJitter = 2.2;
constexpr Duration kUnhealthyAfterExpiry = 20s;

}  // namespace

Elector::Elector(Options options, client::Client& client, client::EventRecorder& events,
                 Clock& clock, metrics::Registry& metrics, Callbacks callbacks)
    : options_(std::move(options)),
      // Others see the lease duration rounded down, which can bring it below the renew deadline.
      tenure_(std::min<Duration>(options_.renew_deadline, std::chrono::floor<std::chrono::seconds>(
                                                              options_.lease_duration))),
      client_(client),
      events_(events),
      clock_(clock),
      leading_(metrics.GetGauge(kLeading, {{"name", options_.lease.name.str()}})),
      callbacks_(std::move(callbacks)),
      lock_(options_, client, clock),
      failures_(clock) {}

Elector::~Elector() { Stop(); }

void Elector::Start() {
  LOG(INFO) << "contending for the Lease " << options_.lease << " as " << options_.identity;
  guard_ = StartThread([this](const std::stop_token& /*stop*/) { GuardTerm(); });
  campaign_ = StartThread([this](const std::stop_token& stop) { Campaign(stop); });
  watch_ = StartThread(
      [this](const std::stop_token& /*stop*/) { WatchForRelease(end_watch_.get_token()); });
}

bool Elector::MayWrite() {
  const std::scoped_lock lock(mutex_);
  return LeadsLocked();
}

void Elector::Stop() { End(Phase::kStopped); }

void Elector::Release(Duration patience) {
  const Instant deadline = clock_.Now() + patience;
  End(campaign_.joinable() ? Phase::kReleasing : Phase::kStopped);
  std::unique_lock lock(mutex_);
  while (phase_ == Phase::kReleasing && clock_.Now() < deadline) {
    clock_.WaitUntil(changed_, lock, deadline);
  }
  LOG_IF(WARNING, phase_ == Phase::kReleasing)
      << "no answer in time about the Lease " << options_.lease << ": it may be left to expire";
}

Status Elector::CheckHealth() const {
  const std::scoped_lock lock(mutex_);
  const bool elected = phase_ == Phase::kLeader || phase_ == Phase::kLost;
  if (elected &&
      clock_.SinceBoot() - renewed_at_ - kUnhealthyAfterExpiry > options_.lease_duration) {
    return Failed("the Lease has expired without being renewed");
  }
  return {};
}

void Elector::Campaign(const std::stop_token& stop) {
  for (Instant due = clock_.Now(); AwaitAttempt(due);) {
    const Instant began = clock_.Now();
    Attempt();
    due = began +
          (MayWrite() ? options_.retry_period : Stretch(options_.retry_period, kCandidateJitter));
  }
  FreeLease(stop);
}

// False where there are to be no more attempts.
bool Elector::AwaitAttempt(Instant due) {
  std::unique_lock lock(mutex_);
  while (phase_ == Phase::kCandidate || LeadsLocked()) {
    if (std::exchange(seen_free_, false) || clock_.Now() >= due) return true;
    clock_.WaitUntil(changed_, lock, due);
  }
  return false;
}

void Elector::Attempt() {
  const Result<Holder> holder = lock_.Attempt(end_attempts_.get_token());
  if (end_attempts_.stop_requested()) return;
  const std::string the_lease = "the Lease " + options_.lease.ToString();
  if (!holder) return failures_.Failed(the_lease + " cannot be taken or renewed", holder.error());
  failures_.Recovered(the_lease + " can be used again");

  const Symbol& held_by = lock_.lease().spec.holder;
  const std::string news = EscapeControls(StrCat("is held by ", held_by));
  const bool changed = std::exchange(last_holder_, held_by) != held_by;
  LOG_IF(INFO, changed && *holder == Holder::kOther) << the_lease << " " << news;

  const std::scoped_lock lock(mutex_);
  if (*holder == Holder::kOther) {
    if (phase_ == Phase::kLeader) LoseLocked(news);
  } else if (phase_ == Phase::kCandidate) {
    renewed_at_ = lock_.claimed_at();
    won_ = api::ReferenceTo(api::Lease::kResource, lock_.lease().meta);
    EnterLocked(Phase::kLeader);
  } else if (LeadsLocked()) {
    renewed_at_ = lock_.claimed_at();
  }
}

void Elector::FreeLease(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (phase_ != Phase::kReleasing) return;
  lock.unlock();
  const Result<bool> released = lock_.Release(stop);
  LOG_IF(INFO, released && *released) << "released the Lease " << options_.lease;
  LOG_IF(WARNING, !released) << "the Lease " << options_.lease
                             << " is left to expire: " << released.error();
  lock.lock();
  EnterLocked(Phase::kStopped);
}

void Elector::WatchForRelease(const std::stop_token& stop) {
  Backoff backoff;
  bool failing = false;
  while (!stop.stop_requested()) {
    const Instant began = clock_.Now();
    const Status ended = ListAndWatch(stop);
    LOG_IF(INFO, !ended.ok() && !failing && !stop.stop_requested())
        << "cannot watch the Lease " << options_.lease << ", only poll it: " << ended;
    failing = !ended.ok();
    if (clock_.Now() - began < 1s) clock_.Sleep(backoff.Next(clock_.Now()), stop);
  }
}

// The list gives the watch a version to start from: a server on an older etcd refuses one without.
Status Elector::ListAndWatch(const std::stop_token& stop) {
  const auto see = [this](const api::Ptr<api::Object>& lease) {
    if (!std::static_pointer_cast<const api::Lease>(lease)->spec.holder.empty()) return;
    const std::scoped_lock lock(mutex_);
    seen_free_ = phase_ == Phase::kCandidate;
    changed_.notify_all();
  };
  const auto on_event = [&](const client::WatchEvent& event) {
    // A deleted Lease is no invitation: its holder still acts, and is about to repair it.
    if (event.object && event.type != api::EventType::kDeleted) see(event.object);
  };

  const api::ObjectType& type = api::TypeOf<api::Lease>();
  const client::Selection ours{.ns = options_.lease.ns,
                               .fields = StrCat("metadata.name=", options_.lease.name)};
  const Result<client::ObjectList> list =
      client_.List(api::Lease::kResource, type, {.selection = ours}, stop);
  if (!list) return list.error();
  std::ranges::for_each(list->items, see);
  return client_.Watch(
      api::Lease::kResource, type,
      {.selection = ours, .resource_version = list->resource_version, .timeout = 25s}, on_event,
      stop);
}

void Elector::GuardTerm() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return phase_ != Phase::kCandidate; });
  if (LeadsLocked()) {
    const api::ObjectReference lease = won_;
    lock.unlock();
    LOG(INFO) << "became leader: acquired the Lease " << options_.lease;
    callbacks_.on_elected();
    events_.Record({.object = lease,
                    .type = client::kNormal,
                    .reason = "LeaderElection",
                    .message = options_.identity + " became leader"});
    end_watch_.request_stop();
    lock.lock();
  }
  while (LeadsLocked()) {
    clock_.WaitUntil(changed_, lock, clock_.Now() + (tenure_ - (clock_.SinceBoot() - renewed_at_)));
  }
  if (phase_ != Phase::kLost) return;
  LOG(ERROR) << "leaderelection lost: the Lease " << options_.lease << " " << loss_reason_;
  lock.unlock();
  callbacks_.on_lost();
}

void Elector::End(Phase phase) {
  {
    const std::scoped_lock lock(mutex_);
    if (phase_ != Phase::kLost) EnterLocked(std::max(phase_, phase));
  }
  end_attempts_.request_stop();
  end_watch_.request_stop();
}

bool Elector::LeadsLocked() {
  if (phase_ == Phase::kLeader && clock_.SinceBoot() - renewed_at_ >= tenure_) {
    LoseLocked("was not renewed within " + FormatDuration(tenure_));
  }
  return phase_ == Phase::kLeader;
}

void Elector::LoseLocked(std::string reason) {
  loss_reason_ = std::move(reason);
  EnterLocked(Phase::kLost);
}

void Elector::EnterLocked(Phase phase) {
  phase_ = phase;
  leading_.Set(phase == Phase::kLeader ? 1 : 0);
  changed_.notify_all();
}

}  // namespace skiff::leaderelection
