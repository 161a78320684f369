#include "pkg/controller/storage/binder/market.h"

#include <algorithm>

namespace skiff::controller::binder {

void Market::Shelves::Put(Entry entry) {
  const api::ObjectKey key = entry.object->meta.key();
  Erase(key);
  const Entry& filed = entries.emplace(key, std::move(entry)).first->second;
  for (const cache::IndexKey& place : filed.places)
    by_place[place][filed.shape][{filed.size, key}] = &filed;
}

void Market::Shelves::Erase(const api::ObjectKey& key) {
  const auto removed = entries.extract(key);
  if (!removed) return;
  const Entry& entry = removed.mapped();
  for (const cache::IndexKey& place : entry.places) {
    Shelf& shelf = by_place[place];
    Row& row = shelf[entry.shape];
    row.erase({entry.size, key});
    if (row.empty()) shelf.erase(entry.shape);
    if (shelf.empty()) by_place.erase(place);
  }
}

const Market::Shelves::Shelf& Market::Shelves::At(const cache::IndexKey& place) const {
  static const Shelf kEmpty;
  const auto shelf = by_place.find(place);
  return shelf == by_place.end() ? kEmpty : shelf->second;
}

size_t Market::Shelves::Count(const Places& places) const {
  size_t count = 0;
  for (const cache::IndexKey& place : places) {
    for (const auto& [shape, row] : At(place)) count += row.size();
  }
  return count;
}

Market::Places Market::Shelves::Narrowest(const Claim& claim) const {
  const Symbol storage_class = claim.storage_class();
  std::vector<Places> choices;
  for (const auto& [key, value] : claim.selector.pairs)
    choices.push_back(Places{cache::IndexKey{storage_class, key, value}});
  for (const api::LabelRequirement& requirement : claim.selector.requirements) {
    if (requirement.op != "In") continue;
    Places& places = choices.emplace_back();
    for (const Symbol& value : requirement.values)
      places.push_back({storage_class, requirement.key, value});
  }
  if (choices.empty()) return {cache::IndexKey{.first = storage_class}};
  return *std::ranges::min_element(choices, {},
                                   [&](const Places& places) { return Count(places); });
}

void Market::SetVolume(const Symbol& name, const api::Ptr<Volume>& volume) {
  if (!volume || !IsFree(*volume)) return volumes_.Erase({.name = name});
  const Symbol storage_class = volume->storage_class();
  Places places{cache::IndexKey{.first = storage_class}};
  for (const auto& [key, value] : volume->labels) places.push_back({storage_class, key, value});
  volumes_.Put({volume, std::move(places), Shape::Of(*volume), volume->capacity.amount()});
}

api::Ptr<Volume> Market::BestVolume(const Claim& claim) const {
  const Shape wanted = Shape::Of(claim);
  const api::Amount request = claim.request.amount();
  api::Ptr<Volume> best;
  for (const cache::IndexKey& place : volumes_.Narrowest(claim)) {
    for (const auto& [shape, row] : volumes_.At(place)) {
      if (!shape.Serves(wanted)) continue;
      for (auto each = row.lower_bound({request, api::ObjectKey()}); each != row.end(); ++each) {
        auto volume = std::static_pointer_cast<const Volume>(each->second->object);
        if (!claim.selector.Matches(volume->labels)) continue;
        if (!best || IsBetter(*volume, *best)) best = std::move(volume);
        break;
      }
    }
  }
  return best;
}

void Market::Park(const api::Ptr<Claim>& claim) {
  claims_.Put({claim, claims_.Narrowest(*claim), Shape::Of(*claim), claim->request.amount()});
}

void Market::Unpark(const api::ObjectKey& claim) { claims_.Erase(claim); }

api::Ptr<Claim> Market::UnparkFor(const Symbol& volume_name) {
  const auto found = volumes_.entries.find({.name = volume_name});
  if (found == volumes_.entries.end()) return nullptr;
  const Entry& offer = found->second;
  const api::StringMap& labels = static_cast<const Volume&>(*offer.object).labels;
  for (const cache::IndexKey& place : offer.places) {
    for (const auto& [shape, row] : claims_.At(place)) {
      if (!offer.shape.Serves(shape)) continue;
      // The largest first, which wastes least.
      auto each = row.lower_bound({offer.size + api::Amount(1), api::ObjectKey()});
      while (each != row.begin()) {
        auto claim = std::static_pointer_cast<const Claim>((--each)->second->object);
        if (!claim->selector.Matches(labels)) continue;
        Unpark(claim->meta.key());
        return claim;
      }
    }
  }
  return nullptr;
}

}  // namespace skiff::controller::binder
