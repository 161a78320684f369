#pragma once

#include <cstdint>
#include <stop_token>

#include "pkg/api/lease.h"
#include "pkg/client/client.h"
#include "pkg/leaderelection/options.h"

namespace skiff::leaderelection {

enum class Holder : std::uint8_t { kUs, kOther };

// The reads and writes of a Lease, by the rules that kube-controller-manager follows too. Not
// thread-safe.
class LeaseLock {
 public:
  LeaseLock(Options options, client::Client& client, Clock& clock)
      : options_(std::move(options)), client_(client), clock_(clock) {}

  // One attempt to take or renew the Lease. Once we have held it, it is never taken from another.
  Result<Holder> Attempt(const std::stop_token& stop);

  // Frees the Lease. False where it is not ours.
  Result<bool> Release(const std::stop_token& stop);

  // As last read or written. REQUIRES: an attempt has succeeded.
  const api::Lease& lease() const { return *lease_; }
  // On Clock::SinceBoot, just before the last write was sent: nobody saw it earlier, so a term that
  // it won counts from there.
  Duration claimed_at() const { return claimed_at_; }

 private:
  bool IsOurs() const { return lease_ && lease_->spec.holder == options_.identity; }
  bool IsExpired() const;
  Result<Holder> Contend(const std::stop_token& stop);
  api::Lease Claim(api::Lease lease);
  api::Lease Freed() const;
  Status Observe(const Result<api::Ptr<api::Lease>>& reply);
  Result<Holder> Won(const Result<api::Ptr<api::Lease>>& reply);

  const Options options_;
  client::Client& client_;
  Clock& clock_;
  api::Ptr<api::Lease> lease_;
  // When its spec last changed, by our clock: the holder's may be wrong by any amount.
  Instant changed_at_;
  Duration claimed_at_{};
  bool has_held_ = false;
};

}  // namespace skiff::leaderelection
