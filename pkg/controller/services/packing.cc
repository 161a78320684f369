#include "pkg/controller/services/packing.h"

#include <algorithm>
#include <map>
#include <optional>

namespace skiff::controller::services {
namespace {

// An address as one subset lists it.
struct Occurrence {
  const api::EndpointAddress* address = nullptr;
  size_t subset = 0;
  bool ready = false;
};

// An address as one port has it. `first` is the place of its first occurrence.
struct Offer {
  size_t first = 0;
  bool ready = false;

  auto operator<=>(const Offer&) const = default;
};
using Offers = std::vector<Offer>;
using OffersByPort = std::map<std::optional<api::EndpointPort>, Offers>;

std::vector<Occurrence> SortedOccurrences(const Subsets& subsets) {
  std::vector<Occurrence> all;
  for (size_t i = 0; i < subsets.size(); ++i) {
    for (const api::EndpointAddress& address : subsets[i].ready) {
      all.push_back({.address = &address, .subset = i, .ready = true});
    }
    for (const api::EndpointAddress& address : subsets[i].not_ready) {
      all.push_back({.address = &address, .subset = i, .ready = false});
    }
  }
  std::ranges::stable_sort(all, [](const Occurrence& a, const Occurrence& b) {
    return AddressBefore(*a.address, *b.address);
  });
  return all;
}

OffersByPort CollectOffers(const Subsets& subsets, const std::vector<Occurrence>& sorted) {
  OffersByPort by_port;
  std::vector<std::vector<Offers*>> by_subset(subsets.size());
  for (size_t i = 0; i < subsets.size(); ++i) {
    if (subsets[i].ports.empty()) by_subset[i].push_back(&by_port[std::nullopt]);
    for (const api::EndpointPort& port : subsets[i].ports) by_subset[i].push_back(&by_port[port]);
  }
  size_t first = 0;
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (AddressBefore(*sorted[first].address, *sorted[i].address)) first = i;
    for (Offers* offers : by_subset[sorted[i].subset]) {
      if (offers->empty() || offers->back().first != first) {
        offers->push_back({.first = first, .ready = true});
      }
      if (!sorted[i].ready) offers->back().ready = false;
    }
  }
  return by_port;
}

}  // namespace

bool AddressBefore(const api::EndpointAddress& a, const api::EndpointAddress& b) {
  return a.ip != b.ip ? a.ip < b.ip : a.target.uid < b.target.uid;
}

Subsets Pack(const Subsets& subsets) {
  const std::vector<Occurrence> sorted = SortedOccurrences(subsets);
  Subsets packed;
  std::map<Offers, size_t> place_of;
  for (auto& [port, offers] : CollectOffers(subsets, sorted)) {
    if (offers.empty()) continue;
    const auto [place, is_new] = place_of.try_emplace(std::move(offers), packed.size());
    if (is_new) {
      api::EndpointSubset& subset = packed.emplace_back();
      for (const Offer& offer : place->first) {
        (offer.ready ? subset.ready : subset.not_ready).push_back(*sorted[offer.first].address);
      }
    }
    if (port) packed[place->second].ports.push_back(*port);
  }
  return packed;
}

}  // namespace skiff::controller::services
