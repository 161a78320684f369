#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pkg/controller/overlay.h"

namespace skiff::controller::services {

// The Endpoints or EndpointSlices that one controller writes, by the Service that they belong to.
// Thread-safe.
template <class T>
class Outputs {
 public:
  // The key that an object is synced under, or nothing where it is not this controller's.
  using KeyOf = std::optional<api::ObjectKey> (*)(const T&);
  // Also called where a relist may have skipped over such a change.
  using OnForeignChange = std::function<void(const api::ObjectKey& key, bool deleted)>;

  Outputs(Context& context, KeyOf key_of, const OnForeignChange& on_foreign_change);

  const cache::Lister<T>& cached() const { return overlay_.cache(); }

  // One sync's reads and writes. A key has one at a time.
  class Sync {
   public:
    Sync(Outputs& outputs, const api::ObjectKey& key, std::stop_token stop);

    // Fails where `current` needed a live list, and that failed. Write nothing then.
    const Status& status() const { return status_; }
    // As of the start, sorted by name.
    const std::vector<api::Ptr<T>>& current() const { return current_; }

    Status Create(const T& object, std::string_view reason);
    Status Update(const T& object, std::string_view reason);
    // Only that very version.
    Status Delete(const T& object, std::string_view reason);

    // `current` is from a live list, and so may have changes that no event has announced.
    bool listed() const { return listed_; }
    bool wrote() const { return wrote_; }
    // A write failed because `current` was out of date, and the next sync will know better.
    bool outdated() const { return outdated_; }
    // What that, or the live list, found was an object that we did not know.
    bool replaced() const { return replaced_; }

   private:
    Status Conclude(const api::ObjectMeta& sent, const Status& outcome);
    void ReadAgain(const api::ObjectMeta& sent);

    Outputs& outputs_;
    const std::stop_token stop_;
    const UntypedOverlay::Pass pass_;
    Status status_;
    std::vector<api::Ptr<T>> current_;
    bool listed_ = false;
    bool wrote_ = false;
    bool outdated_ = false;
    bool replaced_ = false;
  };

 private:
  client::Client& client_;
  Overlay<T> overlay_;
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
