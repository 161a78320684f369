#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/client/discovery.h"

namespace skiff::controller::policy {

// What discovery last showed. It asks only when it is asked, so a cluster that needs no answer
// pays nothing. Thread-safe.
class ServedResources {
 public:
  // How old an answer may be: one that has what is looked for, and one that lacks it.
  static constexpr Duration kMaxAge = 30s;
  static constexpr Duration kMaxAgeOfMiss = 5s;

  ServedResources(client::Client& discovery, Clock& clock) : client_(discovery), clock_(clock) {}

  // At the group's preferred version, unless `version` is given. Discovers first if it has to.
  Result<api::Resource> FindKind(std::string_view group, std::string_view version,
                                 std::string_view kind, const std::stop_token& stop);
  // By Resource::Name, if it is namespaced and can be created, listed, watched and deleted. It
  // never waits.
  std::optional<api::Resource> FindCountable(std::string_view name) const;

  // Discovers, unless that was last tried within `max_age`. What fails keeps what it had.
  Status Refresh(Duration max_age, const std::stop_token& stop);
  // When that would next discover. It never waits.
  Duration UntilOlderThan(Duration max_age) const;

  // A request of its own, since Discovery has no subresources.
  Result<bool> HasScale(const api::Resource& resource, const std::stop_token& stop);

 private:
  struct Entry {
    api::Resource resource;
    bool countable = false;
  };
  using Entries = std::shared_ptr<const std::vector<Entry>>;

  Entries Known() const;

  client::Client& client_;
  Clock& clock_;

  Mutex refresh_mutex_;  // Held throughout a discovery, and taken before `mutex_`.
  Status last_outcome_ GUARDED_BY(refresh_mutex_);

  mutable Mutex mutex_;
  std::optional<Instant> tried_ GUARDED_BY(mutex_);
  Entries entries_ GUARDED_BY(mutex_) = std::make_shared<std::vector<Entry>>();
};

}  // namespace skiff::controller::policy
