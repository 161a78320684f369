#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "pkg/cache/informer.h"

namespace skiff::cache {

template <class T>
std::vector<api::Ptr<T>> DowncastAll(std::vector<ObjectPtr> objects) {
  std::vector<api::Ptr<T>> typed;
  typed.reserve(objects.size());
  for (ObjectPtr& object : objects)
    typed.push_back(std::static_pointer_cast<const T>(std::move(object)));
  return typed;
}

// Finds cached objects by something other than their key. Cheap to copy.
template <class T>
class Index {
 public:
  Index(std::shared_ptr<Informer> informer, Indexer::IndexId id)
      : informer_(std::move(informer)), id_(id) {}

  // In no particular order.
  std::vector<api::Ptr<T>> Lookup(const IndexKey& key) const {
    return DowncastAll<T>(informer_->store().Lookup(id_, key));
  }
  size_t Count(const IndexKey& key) const { return informer_->store().Count(id_, key); }

 private:
  std::shared_ptr<Informer> informer_;
  Indexer::IndexId id_;
};

// The typed face of an Informer of T. Cheap to copy.
template <class T>
class Lister {
 public:
  explicit Lister(std::shared_ptr<Informer> informer) : informer_(std::move(informer)) {}

  // Null where the cache lacks it.
  api::Ptr<T> Find(const api::ObjectKey& key) const {
    return std::static_pointer_cast<const T>(informer_->store().Find(key));
  }
  // In no particular order.
  std::vector<api::Ptr<T>> List() const { return DowncastAll<T>(informer_->store().List()); }

  // Those who give the same name share one index.
  Index<T> AddIndex(std::string_view name, std::vector<IndexKey> (*keys_of)(const T&)) const {
    return {informer_, informer_->AddIndex(name, [keys_of](const api::Object& object) {
              return keys_of(static_cast<const T&>(object));
            })};
  }

  void AddHandler(Handler<T> handler) const {
    informer_->AddHandler(
        [handler = std::move(handler)](const api::Object* before, const api::Object* after) {
          handler(static_cast<const T*>(before), static_cast<const T*>(after));
        });
  }

  const std::shared_ptr<Informer>& informer() const { return informer_; }

 private:
  std::shared_ptr<Informer> informer_;
};

}  // namespace skiff::cache
