#include "pkg/leaderelection/rival_watch.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "pkg/base/strings.h"
#include "pkg/base/threads.h"

namespace skiff::leaderelection {
namespace {

// The reference's stock role may read its Lease, but not watch it.
constexpr Duration kPollPeriod = 1s;
constexpr Duration kReadHoldsFor = 15s;

}  // namespace

RivalWatch::RivalWatch(api::ObjectKey lease, client::Client& client, Clock& clock,
                       std::function<void(bool clear)> on_change)
    : lease_(std::move(lease)),
      client_(client),
      clock_(clock),
      on_change_(std::move(on_change)),
      failures_(clock) {}

void RivalWatch::Start() {
  thread_ = StartThread([this](const std::stop_token& stop) {
    for (Duration pause = 0s; clock_.Sleep(pause, stop); pause = kPollPeriod) Poll(stop);
  });
}

void RivalWatch::Poll(const std::stop_token& stop) {
  const Duration asked_at = clock_.SinceBoot();
  const Result<api::Ptr<api::Lease>> lease = client_.Get<api::Lease>(lease_, stop);
  if (!IsClear()) Tell(false);
  if (!lease && !lease.error().ProvesAbsent(lease_.name)) {
    failures_.Failed(StrCat("no controller runs unless the Lease ", lease_.ToString(),
                            " is known to be unused, and it cannot be read"),
                     lease.error());
    return;
  }
  failures_.Recovered(StrCat("the Lease ", lease_.ToString(), " can be read again"));
  // A deleted Lease is no release: its holder still acts, and is about to repair it.
  if (lease) Observe((*lease)->spec);

  const bool clear = clock_.Now() >= held_until_;
  if (!clear && !last_seen_->holder.empty() &&
      std::exchange(named_holder_, last_seen_->holder) != last_seen_->holder) {
    LOG(WARNING) << "no controller runs here while " << EscapeControls(named_holder_)
                 << " holds the Lease " << lease_
                 << ": a standalone skiff would do the same work a second time. Stop that program, "
                    "contend for that Lease, or turn standalone off";
  }
  if (clear && !std::exchange(named_holder_, {}).empty()) {
    LOG(INFO) << "nobody renews the Lease " << lease_ << " any more";
  }
  clear_until_ = clear ? asked_at + kReadHoldsFor : Duration::min();
  Tell(IsClear());
}

// By our clock, since the holder's may be wrong by any amount.
void RivalWatch::Observe(const api::LeaseSpec& spec) {
  const std::optional<api::LeaseSpec> before = std::exchange(last_seen_, spec);
  if (before == spec || (!before && spec.holder.empty())) return;
  // Beyond the expiry, so that a standby of the holder gets its turn first. A release names 1 s,
  // which is less than such a standby's polls are apart.
  const std::chrono::seconds duration(
      std::max(spec.duration_seconds, before ? before->duration_seconds : 0));
  held_until_ = clock_.Now() + Duration(duration) / 3 * 5;
}

void RivalWatch::Tell(bool clear) {
  if (std::exchange(told_clear_, clear) != clear) on_change_(clear);
}

}  // namespace skiff::leaderelection
