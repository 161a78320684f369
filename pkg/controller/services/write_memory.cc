#include "pkg/controller/services/write_memory.h"

#include <algorithm>

namespace skiff::controller::services {
namespace {

using Record = WriteMemory::Record;

// Drops the record that the event catches up with. True where the event tells something new.
bool Absorb(std::vector<Record>& records, const WriteMemory::Notice& notice) {
  const auto record = std::ranges::find(records, notice.uid, &Record::uid);
  if (record == records.end()) return true;
  if (record->object == nullptr) {
    if (notice.left) records.erase(record);
    return false;
  }
  const Symbol known = record->object->meta.resource_version;
  if (!notice.version.empty() && api::IsLaterVersion(known, notice.version)) return false;
  records.erase(record);
  return notice.version != known;
}

bool IsSame(const Record& a, const Record& b) { return a.uid == b.uid && a.object == b.object; }

bool CacheShows(const Record& record, const api::Object* cached, std::uint64_t relists) {
  if (record.object != nullptr) {
    return cached != nullptr && !api::IsLaterVersion(record.object->meta.resource_version,
                                                     cached->meta.resource_version);
  }
  // Without a relist, an object that the cache lacks may still be on its way there.
  return (cached == nullptr || cached->meta.uid != record.uid) && record.relists != relists;
}

}  // namespace

std::vector<Record> WriteMemory::BeginSync(const api::ObjectKey& key) {
  const std::scoped_lock lock(mutex_);
  State& state = states_[key];
  state.syncing = true;
  return state.records;
}

void WriteMemory::EndSync(const api::ObjectKey& key) {
  std::vector<Notice> foreign;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = states_.find(key);
    State& state = found->second;
    for (Notice& notice : std::exchange(state.postponed, {})) {
      if (Absorb(state.records, notice)) foreign.push_back(std::move(notice));
    }
    state.syncing = false;
    EraseIfIdleLocked(found);
  }
  for (const Notice& notice : foreign) on_foreign_change_(key, notice.version.empty());
}

void WriteMemory::Remember(const api::ObjectKey& key, Record record) {
  const std::scoped_lock lock(mutex_);
  std::vector<Record>& records = states_.at(key).records;
  const auto earlier = std::ranges::find(records, record.uid, &Record::uid);
  if (earlier == records.end()) {
    records.push_back(std::move(record));
    return;
  }
  // It may have gone before a relist that has happened already.
  if (record.object == nullptr) record.relists = earlier->relists;
  *earlier = std::move(record);
}

void WriteMemory::Observe(const api::ObjectKey& key, Notice notice) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = states_.find(key); found != states_.end()) {
      if (found->second.syncing) {
        found->second.postponed.push_back(std::move(notice));
        return;
      }
      const bool foreign = Absorb(found->second.records, notice);
      EraseIfIdleLocked(found);
      if (!foreign) return;
    }
  }
  on_foreign_change_(key, notice.version.empty());
}

std::vector<WriteMemory::Doubt> WriteMemory::Sweep(
    const std::function<api::Ptr<api::Object>(const api::ObjectKey&)>& find,
    std::uint64_t relists) {
  std::vector<Doubt> doubts;
  std::vector<api::ObjectKey> overwritten;
  std::unique_lock lock(mutex_);
  for (auto state = states_.begin(); state != states_.end(); state = EraseIfIdleLocked(state)) {
    if (state->second.syncing) continue;
    const api::ObjectKey& key = state->first;
    std::erase_if(state->second.records, [&](const Record& record) {
      const api::Ptr<api::Object> cached = find({.ns = key.ns, .name = record.name});
      if (CacheShows(record, cached.get(), relists)) {
        // Where somebody undid our write between two lists, no handler sees a change.
        if (record.object != nullptr &&
            record.object->meta.resource_version != cached->meta.resource_version) {
          overwritten.push_back(key);
        }
        return true;
      }
      if (record.relists != relists) {
        doubts.push_back({.key = key, .record = record});
      }
      return false;
    });
  }
  lock.unlock();
  for (const api::ObjectKey& key : overwritten) on_foreign_change_(key, /*deleted=*/false);
  return doubts;
}

void WriteMemory::Confirm(const Doubt& doubt, std::uint64_t relists) {
  const std::scoped_lock lock(mutex_);
  const auto found = states_.find(doubt.key);
  if (found == states_.end()) return;
  for (Record& record : found->second.records) {
    if (IsSame(record, doubt.record)) record.relists = relists;
  }
}

void WriteMemory::Refute(const Doubt& doubt) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = states_.find(doubt.key);
    if (found == states_.end()) return;
    std::erase_if(found->second.records,
                  [&](const Record& record) { return IsSame(record, doubt.record); });
    EraseIfIdleLocked(found);
  }
  on_foreign_change_(doubt.key, /*deleted=*/doubt.record.object != nullptr);
}

bool WriteMemory::empty() const {
  const std::scoped_lock lock(mutex_);
  return states_.empty();
}

WriteMemory::States::iterator WriteMemory::EraseIfIdleLocked(States::iterator state) {
  const bool idle = !state->second.syncing && state->second.records.empty();
  return idle ? states_.erase(state) : std::next(state);
}

}  // namespace skiff::controller::services
