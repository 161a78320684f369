#include "pkg/leaderelection/lease_lock.h"

#include <algorithm>
#include <limits>

namespace skiff::leaderelection {

Result<Holder> LeaseLock::Attempt(const std::stop_token& stop) {
  Result<Holder> holder = Contend(stop);
  // A slow login can use up the term before its write has even left. A new leader would exit.
  const bool mostly_spent = clock_.SinceBoot() - claimed_at_ > options_.renew_deadline / 2;
  if (holder.value_or(Holder::kOther) == Holder::kUs && !has_held_ && mostly_spent) {
    holder = Contend(stop);
  }
  if (holder.value_or(Holder::kOther) == Holder::kUs) has_held_ = true;
  return holder;
}

Result<Holder> LeaseLock::Contend(const std::stop_token& stop) {
  if (IsOurs() && !IsExpired()) {
    Result<Holder> renewed = Won(client_.Update(Claim(*lease_), "renew the Lease", stop));
    if (renewed) return renewed;
  }

  const Status read = Observe(client_.Get<api::Lease>(options_.lease, stop));
  if (read.IsNotFound()) {
    api::Lease fresh;
    fresh.meta = {.ns = options_.lease.ns, .name = options_.lease.name};
    fresh = Claim(std::move(fresh));
    fresh.spec.transitions = 0;
    return Won(client_.Create(fresh, "create the Lease", stop));
  }
  if (!read.ok()) return read;

  const bool held_by_other = !IsOurs() && !lease_->spec.holder.empty();
  if (held_by_other && (has_held_ || !IsExpired())) return Holder::kOther;
  return Won(client_.Update(Claim(*lease_), "take the Lease", stop));
}

Result<bool> LeaseLock::Release(const std::stop_token& stop) {
  if (!IsOurs()) return false;
  Status status = Observe(client_.Update(Freed(), "release the Lease", stop));
  if (status.ok()) return true;

  // Our copy is stale where the reply to a renewal was lost.
  status = Observe(client_.Get<api::Lease>(options_.lease, stop));
  if (!status.ok()) return status;
  if (!IsOurs()) return false;
  status = Observe(client_.Update(Freed(), "release the Lease", stop));
  if (!status.ok()) return status;
  return true;
}

bool LeaseLock::IsExpired() const {
  return clock_.Now() >= changed_at_ + std::chrono::seconds(lease_->spec.duration_seconds);
}

api::Lease LeaseLock::Claim(api::Lease lease) {
  constexpr std::int32_t kLargest = std::numeric_limits<std::int32_t>::max();
  claimed_at_ = clock_.SinceBoot();
  api::LeaseSpec& spec = lease.spec;
  spec.renew_time = clock_.WallNow();
  spec.duration_seconds =
      static_cast<std::int32_t>(std::min<std::int64_t>(options_.lease_duration / 1s, kLargest));
  if (spec.holder != options_.identity) {
    spec.holder = options_.identity;
    spec.acquire_time = spec.renew_time;
    if (spec.transitions < kLargest) ++spec.transitions;
  }
  return lease;
}

api::Lease LeaseLock::Freed() const {
  const Time now = clock_.WallNow();
  api::Lease lease = *lease_;
  lease.spec = {.duration_seconds = 1,
                .transitions = lease.spec.transitions,
                .acquire_time = now,
                .renew_time = now};
  return lease;
}

Status LeaseLock::Observe(const Result<api::Ptr<api::Lease>>& reply) {
  if (!reply) return reply.error();
  if (!lease_ || lease_->spec != (*reply)->spec) changed_at_ = clock_.Now();
  lease_ = *reply;
  return {};
}

Result<Holder> LeaseLock::Won(const Result<api::Ptr<api::Lease>>& reply) {
  if (const Status status = Observe(reply); !status.ok()) return status;
  return IsOurs() ? Holder::kUs : Holder::kOther;
}

}  // namespace skiff::leaderelection
