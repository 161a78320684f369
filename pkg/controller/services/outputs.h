#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pkg/controller/controller.h"
#include "pkg/controller/services/write_memory.h"

namespace skiff::controller::services {

// The Endpoints or EndpointSlices that one controller writes, as it best knows them: its cache,
// corrected by the replies to its own writes. Thread-safe.
template <class T>
class Outputs {
 public:
  // The key that an object is synced under, or nothing where it is not this controller's.
  using KeyOf = std::optional<api::ObjectKey> (*)(const T&);

  Outputs(Context& context, KeyOf key_of, WriteMemory::OnForeignChange on_foreign_change);

  const cache::Lister<T>& cached() const { return cached_; }

  // Notices the writes that will never cause a watch event. Blocks until `stop`.
  void AuditUntil(const std::stop_token& stop);
  // One round of that.
  void Audit(const std::stop_token& stop);

  // One sync's reads and writes. A key has one at a time.
  class Sync {
   public:
    Sync(Outputs& outputs, api::ObjectKey key, std::stop_token stop);
    ~Sync();
    Sync(const Sync&) = delete;
    Sync& operator=(const Sync&) = delete;

    // As of the start, sorted by name.
    const std::vector<api::Ptr<T>>& current() const { return current_; }

    Status Create(const T& object, std::string_view reason);
    Status Update(const T& object, std::string_view reason);
    // Only that very version.
    Status Delete(const T& object, std::string_view reason);

    bool wrote() const { return wrote_; }
    // A write failed because `current` was out of date, and the next sync will know better.
    bool outdated() const { return outdated_; }
    // And what it found was another object of the same name.
    bool replaced() const { return replaced_; }

   private:
    Status Conclude(const api::ObjectMeta& sent, const Result<api::Ptr<T>>& reply);
    void ReadAgain(const api::ObjectMeta& sent);
    void RememberStored(const api::ObjectMeta& sent, const api::Ptr<T>& stored);
    void RememberGone(const api::ObjectMeta& meta);

    Outputs& outputs_;
    const api::ObjectKey key_;
    const std::stop_token stop_;
    const std::uint64_t relists_;
    std::vector<api::Ptr<T>> current_;
    bool wrote_ = false;
    bool outdated_ = false;
    bool replaced_ = false;
  };

 private:
  void OnChange(const T* before, const T* after);
  std::uint64_t Relists() const { return cached_.informer()->health().relists; }

  Clock& clock_;
  client::Client& client_;
  const KeyOf key_of_;
  const cache::Lister<T> cached_;
  const cache::Index<T> by_key_;
  WriteMemory memory_;
};

// Such a refusal ends a sync as a success.
inline bool NamespaceIsTerminating(const Status& status) {
  return status.code() == 403 && status.HasCause("NamespaceTerminating");
}

// However long writes have failed, they are tried again this soon.
inline constexpr Duration kLongestRetryDelay = 10s;
// Spaces out a fight with another writer.
inline constexpr Duration kForeignChangeDelay = 1s;

}  // namespace skiff::controller::services
