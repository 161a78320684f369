#pragma once

#include <functional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pkg/api/meta.h"
#include "pkg/base/id_table.h"

namespace skiff::cache {

using ObjectPtr = api::Ptr<api::Object>;

// Up to three strings: a node's name, say, or a namespace and a label's key and value.
struct IndexKey {
  Symbol first;
  Symbol second;
  Symbol third;

  size_t Hash() const { return HashOf(first, second, third); }
  bool operator==(const IndexKey&) const = default;
};

using IndexFunction = std::function<std::vector<IndexKey>(const api::Object&)>;

// `before` is null for an addition, and `after` for a deletion.
struct Change {
  ObjectPtr before;
  ObjectPtr after;
};

// The objects of one resource by key, and their indexes. One writer, many readers.
class Indexer {
 public:
  using IndexId = size_t;

  // A name that is taken gives that index again. REQUIRES: nothing is stored yet.
  IndexId AddIndex(std::string_view name, IndexFunction keys_of);

  ObjectPtr Find(const api::ObjectKey& key) const;
  // Both in no particular order.
  std::vector<ObjectPtr> List() const;
  std::vector<ObjectPtr> Lookup(IndexId index, const IndexKey& key) const;
  size_t Count(IndexId index, const IndexKey& key) const;
  size_t size() const;

  // Both return what was stored under the key, or null.
  ObjectPtr Put(ObjectPtr object);
  ObjectPtr Erase(const api::ObjectKey& key);
  // Makes `objects` the whole content at once. An object that is already stored is no change.
  std::vector<Change> Replace(std::vector<ObjectPtr> objects);

 private:
  // In `objects_`. A key keeps its place while it is stored, so an update that leaves an object's
  // index keys alone costs no index work.
  using Place = IdTable::Id;
  using Bucket = std::vector<Place>;  // Sorted.
  struct Index {
    std::string name;
    IndexFunction keys_of;
    std::unordered_map<IndexKey, Bucket> buckets;
  };

  // IdTable::kNone where the key is not stored.
  Place FindLocked(const api::ObjectKey& key) const;
  Place FindOrAddLocked(const api::ObjectKey& key);
  // Both return what was there.
  ObjectPtr PutLocked(Place place, ObjectPtr object);
  ObjectPtr EraseLocked(Place place);

  mutable std::shared_mutex mutex_;
  std::vector<ObjectPtr> objects_{nullptr};  // Null at kNone, and at each free place.
  std::vector<Place> free_places_;
  IdTable places_;
  std::vector<Index> indexes_;
};

}  // namespace skiff::cache
