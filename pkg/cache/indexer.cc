#include "pkg/cache/indexer.h"

#include <glog/logging.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace skiff::cache {

Indexer::IndexId Indexer::AddIndex(std::string_view name, IndexFunction keys_of) {
  const std::scoped_lock lock(mutex_);
  CHECK(objects_.empty()) << "the index " << name << " would miss objects";
  const auto id =
      static_cast<IndexId>(std::ranges::find(indexes_, name, &Index::name) - indexes_.begin());
  if (id == indexes_.size())
    indexes_.push_back({.name = std::string(name), .keys_of = std::move(keys_of)});
  return id;
}

ObjectPtr Indexer::Find(const api::ObjectKey& key) const {
  const std::shared_lock lock(mutex_);
  const auto found = objects_.find(key);
  return found == objects_.end() ? nullptr : found->second;
}

std::vector<ObjectPtr> Indexer::List() const {
  const std::shared_lock lock(mutex_);
  std::vector<ObjectPtr> all;
  all.reserve(objects_.size());
  for (const auto& [key, object] : objects_) all.push_back(object);
  return all;
}

std::vector<ObjectPtr> Indexer::Lookup(IndexId index, const IndexKey& key) const {
  const std::shared_lock lock(mutex_);
  std::vector<ObjectPtr> found;
  const auto& buckets = indexes_[index].buckets;
  if (const auto bucket = buckets.find(key); bucket != buckets.end()) {
    found.reserve(bucket->second.size());
    for (const ObjectPtr* slot : bucket->second) found.push_back(*slot);
  }
  return found;
}

size_t Indexer::Count(IndexId index, const IndexKey& key) const {
  const std::shared_lock lock(mutex_);
  const auto& buckets = indexes_[index].buckets;
  const auto bucket = buckets.find(key);
  return bucket == buckets.end() ? 0 : bucket->second.size();
}

size_t Indexer::size() const {
  const std::shared_lock lock(mutex_);
  return objects_.size();
}

ObjectPtr Indexer::Put(ObjectPtr object) {
  const std::scoped_lock lock(mutex_);
  return PutLocked(std::move(object));
}

ObjectPtr Indexer::Erase(const api::ObjectKey& key) {
  const std::scoped_lock lock(mutex_);
  return EraseLocked(key);
}

std::vector<Change> Indexer::Replace(std::vector<ObjectPtr> objects) {
  std::vector<const api::Object*> listed;
  listed.reserve(objects.size());
  for (const ObjectPtr& object : objects) listed.push_back(object.get());
  std::ranges::sort(listed);

  const std::scoped_lock lock(mutex_);
  std::vector<Change> stored;
  for (ObjectPtr& object : objects) {
    ObjectPtr before = PutLocked(object);
    if (before != object)
      stored.push_back({.before = std::move(before), .after = std::move(object)});
  }
  std::vector<Change> changes;
  for (const auto& [key, object] : objects_) {
    if (!std::ranges::binary_search(listed, object.get())) changes.push_back({.before = object});
  }
  if (changes.empty()) return stored;
  for (const Change& deletion : changes) EraseLocked(deletion.before->meta.key());
  changes.insert(changes.end(), stored.begin(), stored.end());
  return changes;
}

ObjectPtr Indexer::PutLocked(ObjectPtr object) {
  ObjectPtr& slot = objects_[object->meta.key()];
  if (slot != object) ReindexLocked(slot, slot.get(), object.get());
  return std::exchange(slot, std::move(object));
}

ObjectPtr Indexer::EraseLocked(const api::ObjectKey& key) {
  const auto entry = objects_.extract(key);
  if (!entry) return nullptr;
  ReindexLocked(entry.mapped(), entry.mapped().get(), nullptr);
  return entry.mapped();
}

void Indexer::ReindexLocked(const ObjectPtr& slot, const api::Object* before,
                            const api::Object* after) {
  for (Index& index : indexes_) {
    const auto old_keys = before == nullptr ? std::vector<IndexKey>() : index.keys_of(*before);
    const auto new_keys = after == nullptr ? std::vector<IndexKey>() : index.keys_of(*after);
    if (old_keys == new_keys) continue;
    for (const IndexKey& key : old_keys) {
      Bucket& bucket = index.buckets[key];
      const auto place = std::ranges::equal_range(bucket, &slot);
      bucket.erase(place.begin(), place.end());
      if (bucket.empty()) index.buckets.erase(key);
    }
    for (const IndexKey& key : new_keys) {
      Bucket& bucket = index.buckets[key];
      const auto place = std::ranges::lower_bound(bucket, &slot);
      if (place == bucket.end() || *place != &slot) bucket.insert(place, &slot);
    }
  }
}

}  // namespace skiff::cache
