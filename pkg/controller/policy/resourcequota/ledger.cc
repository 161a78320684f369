#include "pkg/controller/policy/resourcequota/ledger.h"

#include <algorithm>
#include <utility>

namespace skiff::controller::resourcequota {
namespace {

// Events that come together, as after a stalled watch, are judged together.
constexpr Duration kGathering = 50ms;

}  // namespace

Ledger::Opened Ledger::Open(const Quota& quota, Time now) {
  const MutexLock lock(mutex_);
  Opened opened{.since = opened_.value_or(now)};
  for (const auto& [name, limit] : quota.hard) {
    const auto known = std::ranges::lower_bound(accounts_, name, {}, &Account::name);
    if (known != accounts_.end() && known->name == name) {
      opened.accounts.push_back(*known);
    } else if (std::optional<Meter> meter = MeterOf(name)) {
      opened.accounts.push_back({.name = name, .meter = std::move(*meter)});
    }
  }
  accounts_ = opened.accounts;
  for (Account& account : accounts_) account.news = {};
  scopes_ = quota.scopes;
  opened_ = now;
  lapsed_.clear();
  return opened;
}

void Ledger::Close(const std::vector<Account>& accounts) {
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < accounts.size(); ++i) {
    accounts_[i].news.released += accounts[i].news.released;
    accounts_[i].excess = accounts[i].excess;
  }
}

std::optional<Duration> Ledger::Note(const Quota& quota, const Symbol& source,
                                     const api::Object* before, const api::Object* after,
                                     Time now) {
  const MutexLock lock(mutex_);
  // The last pass, so that the next can add what has lapsed since, and nothing counts twice.
  const Time as_of = opened_.value_or(now);
  std::optional<Duration> soonest;
  const auto within = [&](Duration wait) { soonest = std::min(wait, soonest.value_or(wait)); };
  for (Account& account : accounts_) {
    if (account.meter.source != source) continue;
    const Amount old_charge = before ? ChargeOf(account.meter, scopes_, *before, as_of) : Amount();
    const Amount new_charge = after ? ChargeOf(account.meter, scopes_, *after, as_of) : Amount();
    if (old_charge != new_charge) {
      const bool lapsed =
          account.meter.lapses() && new_charge == Amount() && after && after->meta.terminating();
      if (lapsed && !lapsed_.emplace(account.name, after->meta.uid).second) continue;
      account.news.Note(old_charge, new_charge,
                        StoredFigure(quota, account.name).value_or(Amount()));
      within(before == nullptr ? kArrivalTime : kGathering);
    }
    if (account.meter.lapses() && new_charge > Amount() && after->meta.terminating()) {
      within(UntilLapse(static_cast<const api::Pod&>(*after), now).value_or(kGathering));
    }
  }
  return soonest;
}

bool Ledger::IsFirstToSeeLapse(const Account& account, const api::Object& pod) {
  const MutexLock lock(mutex_);
  return lapsed_.emplace(account.name, pod.meta.uid).second;
}

std::optional<Duration> UntilLapse(const api::Pod& pod, Time now) {
  const std::optional<Time> lapse = LapseOf(pod);
  if (!lapse || *lapse < now || pod.finished()) return std::nullopt;
  return std::min<std::chrono::microseconds>(*lapse - now, 24h) + 1ms;
}

}  // namespace skiff::controller::resourcequota
