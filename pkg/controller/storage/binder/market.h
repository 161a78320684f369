#pragma once

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "pkg/controller/storage/binder/plan.h"

namespace skiff::controller::binder {

// The free volumes, and the claims that found none, filed so that either finds its match without a
// scan of the others. Only a selector without `matchLabels` and `In` takes one. Not thread-safe.
class Market {
 public:
  // Replaces what was filed under that name. Only a free volume is filed, and it may be null.
  void SetVolume(const Symbol& name, const api::Ptr<Volume>& volume);
  // Null where none suits the claim.
  api::Ptr<Volume> BestVolume(const Claim& claim) const;

  void Park(const api::Ptr<Claim>& claim);
  void Unpark(const api::ObjectKey& claim);
  // Takes out one parked claim that the free volume of that name suits. Null without either.
  api::Ptr<Claim> UnparkFor(const Symbol& volume_name);

 private:
  // A class, and perhaps a label's key and value.
  using Places = std::vector<cache::IndexKey>;

  struct Entry {
    api::Ptr<api::Object> object;
    Places places;
    Shape shape;
    api::Amount size;
  };

  // Objects by place, there by shape, and then in order of size and name.
  struct Shelves {
    using Row = std::map<std::pair<api::Amount, api::ObjectKey>, const Entry*>;
    using Shelf = std::unordered_map<Shape, Row>;

    void Put(Entry entry);
    void Erase(const api::ObjectKey& key);
    const Shelf& At(const cache::IndexKey& place) const;
    size_t Count(const Places& places) const;
    // The emptiest set of places of which every volume that the claim selects has one.
    Places Narrowest(const Claim& claim) const;

    std::unordered_map<api::ObjectKey, Entry> entries;
    std::unordered_map<cache::IndexKey, Shelf> by_place;
  };

  Shelves volumes_;
  Shelves claims_;
};

}  // namespace skiff::controller::binder
