#include "pkg/explain/family.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "pkg/base/strings.h"

namespace skiff::explain {
namespace {

using Visit = std::function<void(const Item*)>;

std::vector<const Item*> Reachable(
    std::vector<const Item*> found,
    const std::function<void(const Item&, const Visit&)>& visit_neighbours) {
  std::unordered_set<const Item*> seen(found.begin(), found.end());
  const Visit visit = [&](const Item* item) {
    if (item != nullptr && seen.insert(item).second) found.push_back(item);
  };
  for (size_t next = 0; next < found.size();) visit_neighbours(*found[next++], visit);
  return found;
}

void DescribeAbsence(const Absence& absence, Owner& owner) {
  if (!absence.other_namespace.empty()) {
    owner.state = "other-namespace";
    owner.condition =
        StrCat("in another namespace (", absence.other_namespace, "), which counts as gone");
    owner.identity.ns = absence.other_namespace;
  } else if (absence.namesake != nullptr) {
    owner.state = "replaced";
    owner.condition = "gone, replaced by a namesake with another UID";
  } else {
    owner.state = "gone";
    owner.condition = "gone";
  }
}

}  // namespace

Family::Family(const Snapshot& snapshot) : snapshot_(snapshot), kinds_(snapshot.discovery) {
  for (const client::ServedResource& served : snapshot.discovery.Preferred()) {
    const std::string name = served.resource.Name();
    collected_[name] = served.Allows("delete") && served.Allows("list") && served.Allows("watch") &&
                       name != "events" && name != "events.events.k8s.io";
  }
  std::unordered_map<Symbol, const Item*> namespaces;
  std::unordered_map<std::string, const Item*> definitions;
  for (const Item& item : snapshot.items) {
    by_uid_.emplace(item.meta().uid, &item);
    if (!item.meta().terminating()) continue;
    if (item.resource->Name() == "namespaces") namespaces[item.meta().name] = &item;
    if (item.resource->Name() == kDefinitions) definitions[item.meta().name.str()] = &item;
  }
  for (const Item& item : snapshot.items) {
    if (const auto in = namespaces.find(item.meta().ns); in != namespaces.end()) {
      contents_[in->second].push_back(&item);
    }
    if (const auto of = definitions.find(item.resource->Name()); of != definitions.end()) {
      contents_[of->second].push_back(&item);
    }
    if (!IsCollected(item)) continue;
    for (size_t i = 0; i < item.meta().owners.size(); ++i) {
      if (const Item* owner = Resolve(item, item.meta().owners[i])) {
        dependents_[owner].push_back({.item = &item, .reference = i});
      }
    }
  }
}

const Item* Family::FindWaiting(const Symbol& uid) const {
  for (auto [next, end] = by_uid_.equal_range(uid); next != end; ++next) {
    if (gc::IsWaiting(next->second->meta())) return next->second;
  }
  return nullptr;
}

const Item* Family::Resolve(const Item& dependent, const api::OwnerReference& reference) const {
  for (auto [next, end] = by_uid_.equal_range(reference.uid); next != end; ++next) {
    if (gc::Matches(reference, dependent.meta().ns, next->second->identity())) return next->second;
  }
  return nullptr;
}

Owner Family::OwnerOf(const Item& dependent, const api::OwnerReference& reference) const {
  const api::Resource* kind = kinds_.Find(reference.api_version, reference.kind);
  const Symbol& ns = dependent.meta().ns;
  Owner owner{.identity = gc::IdentityOf(reference, kind != nullptr && !kind->namespaced ? "" : ns),
              .resource = kind};
  owner.standing = gc::ClassifyByKind(owner.resource, ns);
  if (owner.standing == gc::OwnerClass::kUnknownKind) {
    owner.state = "unknown-kind";
    owner.condition = snapshot_.discovery.failed.contains(reference.api_version.str())
                          ? StrCat("of an unknown kind, as ", reference.api_version, " is down")
                          : StrCat("of an unknown kind, not served in ", reference.api_version);
  } else if (owner.standing == gc::OwnerClass::kInvalid) {
    owner.state = "invalid";
    owner.condition = "of a namespaced kind, which cannot own a cluster-scoped object";
  } else if (owner.item = Resolve(dependent, reference); owner.item != nullptr) {
    owner.standing = gc::ClassifyFound(reference, &owner.item->meta());
    owner.state = owner.item->meta().terminating() ? "terminating" : "live";
    owner.condition = owner.standing == gc::OwnerClass::kWaiting
                          ? "being deleted with its dependents"
                          : owner.state;
  } else if (const auto absent = snapshot_.absent_owners.find(owner.identity);
             absent != snapshot_.absent_owners.end()) {
    const api::Ptr<api::Object>& namesake = absent->second.namesake;
    owner.standing = gc::ClassifyFound(reference, namesake ? &namesake->meta : nullptr);
    DescribeAbsence(absent->second, owner);
  } else {
    owner.state = "unread";
    owner.condition = "not readable";
  }
  return owner;
}

std::vector<Owner> Family::OwnersOf(const Item& item) const {
  std::vector<Owner> owners;
  for (const api::OwnerReference& reference : item.meta().owners) {
    owners.push_back(OwnerOf(item, reference));
  }
  return owners;
}

std::span<const Dependent> Family::DependentsOf(const Item& item) const {
  const auto found = dependents_.find(&item);
  if (found == dependents_.end()) return {};
  return found->second;
}

std::span<const Item* const> Family::ContentsOf(const Item& item) const {
  const auto found = contents_.find(&item);
  if (found == contents_.end()) return {};
  return found->second;
}

std::vector<const Item*> Family::AncestryOf(std::vector<const Item*> items) const {
  return Reachable(std::move(items), [&](const Item& next, const Visit& visit) {
    for (const api::OwnerReference& reference : next.meta().owners) visit(Resolve(next, reference));
  });
}

std::vector<const Item*> Family::DescentOf(std::vector<const Item*> items) const {
  return Reachable(std::move(items), [&](const Item& item, const Visit& visit) {
    for (const Item* content : ContentsOf(item)) visit(content);
    for (const Dependent& dependent : DependentsOf(item)) visit(dependent.item);
  });
}

bool Family::IsCollected(const Item& item) const {
  const auto found = collected_.find(item.resource->Name());
  return found != collected_.end() && found->second;
}

std::optional<gc::Action> Family::ActionOn(const Item& item) const {
  if (!IsCollected(item)) return gc::Action();
  std::vector<gc::OwnerClass> classes;
  for (const Owner& owner : OwnersOf(item)) {
    if (!owner.standing) return std::nullopt;
    classes.push_back(*owner.standing);
  }
  const std::span<const Dependent> all = DependentsOf(item);
  gc::Dependents dependents = all.empty() ? gc::Dependents::kNone : gc::Dependents::kSome;
  if (std::ranges::any_of(all, [](Dependent one) { return gc::IsWaiting(one.item->meta()); })) {
    dependents = gc::Dependents::kSomeWaiting;
  }
  return gc::ChooseAction(item.meta(), classes, dependents);
}

bool Family::IsGarbage(const Item& item) const {
  const std::optional<gc::Action> action = ActionOn(item);
  return action && !action->propagation.empty();
}

}  // namespace skiff::explain
