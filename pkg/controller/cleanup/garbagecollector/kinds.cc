#include "pkg/controller/cleanup/garbagecollector/kinds.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {

Kinds::Kinds(const client::Discovery& discovery, const Kinds& previous) {
  for (const client::ServedResource& served : discovery.served) {
    // Without that verb, a 404 would say nothing about an object.
    if (served.Allows("get")) Add(served.resource);
  }
  for (const auto& [kind, resources] : previous.by_kind_) {
    for (const api::Resource& resource : resources) {
      const api::Resource* served = Find(resource.ApiVersion(), resource.kind);
      const bool replaced = served != nullptr && served->plural == resource.plural;
      if (discovery.failed.contains(resource.ApiVersion()) && !replaced) Add(resource);
    }
  }
}

void Kinds::Add(const api::Resource& resource) {
  std::vector<api::Resource>& known = by_kind_[{resource.group, ToLower(resource.kind)}];
  // A metrics adapter has thousands of plurals for one kind, and two show that it is ambiguous.
  const auto is_alias = [&](const api::Resource& other) {
    return other.kind == resource.kind && other.version == resource.version;
  };
  if (std::ranges::count_if(known, is_alias) < 2) known.push_back(resource);
}

const api::Resource* Kinds::Find(std::string_view api_version, std::string_view kind) const {
  const std::string lower = ToLower(kind);
  const auto found = by_kind_.find({std::string(api::GroupOf(api_version)), lower});
  if (found == by_kind_.end()) return nullptr;
  const std::string_view version = api_version.substr(api_version.find('/') + 1);
  const api::Resource* best = nullptr;
  for (const api::Resource& resource : found->second) {
    if (kind != resource.kind && kind != lower) continue;
    // One kind under two plurals: asking the wrong one would take a live object for absent.
    if (best != nullptr && best->plural != resource.plural) return nullptr;
    if (best == nullptr || resource.version == version) best = &resource;
  }
  return best;
}

}  // namespace skiff::controller::garbagecollector
