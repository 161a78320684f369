#pragma once

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/controller/policy/resourcequota/plan.h"

namespace skiff::controller::resourcequota {

// One name of a quota that has a meter.
struct Account {
  Symbol name;
  Meter meter;
  News news;
  std::optional<Excess> excess;
};

// What is known of one quota between its passes. Thread-safe, for one pass at a time.
class Ledger {
 public:
  struct Opened {
    std::vector<Account> accounts;
    Time since;  // When the pass before began. The news leave out what has lapsed since.
  };

  explicit Ledger(Symbol uid) : uid_(std::move(uid)) {}
  const Symbol& uid() const { return uid_; }

  // Begins a pass, and hands it the news. Read the caches after this: they then show all of them.
  Opened Open(const Quota& quota, Time now);
  // Ends it. What `accounts` still have as released is kept for the next.
  void Close(const std::vector<Account>& accounts);

  // Takes in a watch event of that source, and tells how soon the quota needs a pass for it.
  std::optional<Duration> Note(const Quota& quota, const Symbol& source, const api::Object* before,
                               const api::Object* after, Time now);
  // A pass may find a lapsed pod in the cache before or after its event is noted. This is true for
  // whichever comes first, and only that one may count the release.
  bool IsFirstToSeeLapse(const Account& account, const api::Object& pod);

 private:
  const Symbol uid_;
  Mutex mutex_;
  std::vector<Account> accounts_ GUARDED_BY(mutex_);  // By name.
  Scopes scopes_ GUARDED_BY(mutex_);
  std::optional<Time> opened_ GUARDED_BY(mutex_);
  std::set<std::pair<Symbol, Symbol>> lapsed_ GUARDED_BY(mutex_);  // Name and UID, since `opened_`.
};

// Until a pod that is charged now no longer is.
std::optional<Duration> UntilLapse(const api::Pod& pod, Time now);

}  // namespace skiff::controller::resourcequota
