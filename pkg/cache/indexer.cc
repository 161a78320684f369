#include "pkg/cache/indexer.h"

#include <glog/logging.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace skiff::cache {
namespace {

std::uint32_t ShortHash(const api::ObjectKey& key) {
  return static_cast<std::uint32_t>(key.Hash() >> 32U);
}

}  // namespace

Indexer::IndexId Indexer::AddIndex(std::string_view name, IndexFunction keys_of) {
  const std::scoped_lock lock(mutex_);
  CHECK(places_.size() == 0) << "the index " << name << " would miss objects";
  const auto id =
      static_cast<IndexId>(std::ranges::find(indexes_, name, &Index::name) - indexes_.begin());
  if (id == indexes_.size())
    indexes_.push_back({.name = std::string(name), .keys_of = std::move(keys_of)});
  return id;
}

ObjectPtr Indexer::Find(const api::ObjectKey& key) const {
  const std::shared_lock lock(mutex_);
  return objects_[FindLocked(key)];
}

std::vector<ObjectPtr> Indexer::List() const {
  const std::shared_lock lock(mutex_);
  std::vector<ObjectPtr> all;
  all.reserve(places_.size());
  for (const ObjectPtr& object : objects_) {
    if (object) all.push_back(object);
  }
  return all;
}

std::vector<ObjectPtr> Indexer::Lookup(IndexId index, const IndexKey& key) const {
  const std::shared_lock lock(mutex_);
  std::vector<ObjectPtr> found;
  const auto& buckets = indexes_[index].buckets;
  if (const auto bucket = buckets.find(key); bucket != buckets.end()) {
    found.reserve(bucket->second.size());
    for (const Place place : bucket->second) found.push_back(objects_[place]);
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
  return places_.size();
}

ObjectPtr Indexer::Put(ObjectPtr object) {
  const std::scoped_lock lock(mutex_);
  const Place place = FindOrAddLocked(object->meta.key());
  return PutLocked(place, std::move(object));
}

ObjectPtr Indexer::Erase(const api::ObjectKey& key) {
  const std::scoped_lock lock(mutex_);
  const Place place = FindLocked(key);
  return place == IdTable::kNone ? nullptr : EraseLocked(place);
}

std::vector<Change> Indexer::Replace(std::vector<ObjectPtr> objects) {
  const std::scoped_lock lock(mutex_);
  std::vector<bool> listed(objects_.size() + objects.size());
  std::vector<Change> stored;
  if (places_.size() == 0) stored.reserve(objects.size());
  for (ObjectPtr& object : objects) {
    const Place place = FindOrAddLocked(object->meta.key());
    listed[place] = true;
    if (objects_[place] == object) continue;
    stored.push_back({.before = PutLocked(place, object), .after = std::move(object)});
  }
  std::vector<Change> changes;
  // Downwards, so that each leaves its buckets at their end.
  for (auto place = static_cast<Place>(objects_.size()); --place != IdTable::kNone;) {
    if (!listed[place] && objects_[place]) changes.push_back({.before = EraseLocked(place)});
  }
  if (changes.empty()) return stored;
  changes.insert(changes.end(), stored.begin(), stored.end());
  return changes;
}

Indexer::Place Indexer::FindLocked(const api::ObjectKey& key) const {
  return places_.Find(ShortHash(key), [&](Place place) {
    const api::ObjectMeta& meta = objects_[place]->meta;
    return meta.name == key.name && meta.ns == key.ns;
  });
}

Indexer::Place Indexer::FindOrAddLocked(const api::ObjectKey& key) {
  Place place = FindLocked(key);
  if (place != IdTable::kNone) return place;
  if (free_places_.empty()) {
    place = static_cast<Place>(objects_.size());
    objects_.emplace_back();
  } else {
    place = free_places_.back();
    free_places_.pop_back();
  }
  places_.Insert(ShortHash(key), place);
  return place;
}

ObjectPtr Indexer::EraseLocked(Place place) {
  places_.Erase(ShortHash(objects_[place]->meta.key()), place);
  free_places_.push_back(place);
  return PutLocked(place, nullptr);
}

ObjectPtr Indexer::PutLocked(Place place, ObjectPtr object) {
  ObjectPtr before = std::exchange(objects_[place], std::move(object));
  const ObjectPtr& after = objects_[place];
  for (Index& index : indexes_) {
    const auto old_keys = before ? index.keys_of(*before) : std::vector<IndexKey>();
    const auto new_keys = after ? index.keys_of(*after) : std::vector<IndexKey>();
    if (old_keys == new_keys) continue;
    for (const IndexKey& key : old_keys) {
      Bucket& bucket = index.buckets[key];
      const auto found = std::ranges::equal_range(bucket, place);
      bucket.erase(found.begin(), found.end());
      if (bucket.empty()) index.buckets.erase(key);
    }
    for (const IndexKey& key : new_keys) {
      Bucket& bucket = index.buckets[key];
      const auto next = std::ranges::lower_bound(bucket, place);
      if (next == bucket.end() || *next != place) bucket.insert(next, place);
    }
  }
  return before;
}

}  // namespace skiff::cache
