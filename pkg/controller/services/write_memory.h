#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "pkg/api/meta.h"

namespace skiff::controller::services {

// What a controller knows of its outputs that its cache does not show yet, by the key that they are
// synced under. It also tells the watch events of its own writes from other people's. Thread-safe.
class WriteMemory {
 public:
  struct Record {
    Symbol name;
    Symbol uid;
    api::Ptr<api::Object> object;  // Null where it is gone, or no longer this key's.
    std::uint64_t relists = 0;     // The informer's count, from before the request.
  };

  // A watch event.
  struct Notice {
    Symbol uid;
    Symbol version;     // Empty for a deletion.
    bool left = false;  // Deleted, being deleted, or no longer this key's.
  };

  using OnForeignChange = std::function<void(const api::ObjectKey& key, bool deleted)>;

  explicit WriteMemory(OnForeignChange on_foreign_change)
      : on_foreign_change_(std::move(on_foreign_change)) {}

  // An event can overtake the reply to its write, so those between these two calls are judged at
  // the second. Read the cache after the first: a record may go as soon as the cache shows it.
  std::vector<Record> BeginSync(const api::ObjectKey& key);
  void EndSync(const api::ObjectKey& key);
  // REQUIRES: between those two.
  void Remember(const api::ObjectKey& key, Record record);

  void Observe(const api::ObjectKey& key, Notice notice);

  struct Doubt {
    api::ObjectKey key;
    Record record;
  };
  // Drops the records that the cache has caught up with, as some writes cause no event. Returns
  // those that it contradicts although it has listed again: they may have been undone unseen.
  std::vector<Doubt> Sweep(const std::function<api::Ptr<api::Object>(const api::ObjectKey&)>& find,
                           std::uint64_t relists);
  // A live read, begun after that many relists, agrees with the record.
  void Confirm(const Doubt& doubt, std::uint64_t relists);
  // It does not, which is somebody else's change.
  void Refute(const Doubt& doubt);

  bool empty() const;

 private:
  struct State {
    std::vector<Record> records;
    std::vector<Notice> postponed;
    bool syncing = false;
  };
  using States = std::unordered_map<api::ObjectKey, State>;

  States::iterator EraseIfIdleLocked(States::iterator state);

  const OnForeignChange on_foreign_change_;
  mutable std::mutex mutex_;
  States states_;
};

}  // namespace skiff::controller::services
