#include "pkg/controller/garbagecollector/kinds.h"

namespace skiff::controller::garbagecollector {

Kinds::Kinds(const client::Discovery& discovery, const Kinds& previous) {
  const auto add = [&](const api::Resource& resource, bool current) {
    std::shared_ptr<const Entry> entry = previous.Find(resource.ApiVersion(), resource.kind);
    if (!entry || entry->resource != resource || entry->current != current) {
      entry = std::make_shared<Entry>(resource, current);
    }
    by_kind_[resource.kind].push_back(std::move(entry));
  };
  for (const client::ServedResource& served : discovery.served) {
    // Without that verb, a 404 would say nothing about an object.
    if (served.Allows("get")) add(served.resource, true);
  }
  for (const auto& [kind, entries] : previous.by_kind_) {
    for (const auto& entry : entries) {
      if (discovery.failed.contains(entry->resource.ApiVersion())) add(entry->resource, false);
    }
  }
}

std::shared_ptr<const Kinds::Entry> Kinds::Find(std::string_view api_version,
                                                std::string_view kind) const {
  const auto entries = by_kind_.find(kind);
  if (entries == by_kind_.end()) return nullptr;
  const std::string_view group = api::GroupOf(api_version);
  const std::string_view version = api_version.substr(api_version.find('/') + 1);
  std::shared_ptr<const Entry> best;
  for (const auto& entry : entries->second) {
    if (entry->resource.group != group) continue;
    // One kind under two plurals: asking the wrong one would take a live object for absent.
    if (best && best->resource.plural != entry->resource.plural) return nullptr;
    if (!best || (entry->resource.version == version && (entry->current || !best->current))) {
      best = entry;
    }
  }
  return best;
}

}  // namespace skiff::controller::garbagecollector
