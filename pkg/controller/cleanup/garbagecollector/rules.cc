#include "pkg/controller/cleanup/garbagecollector/rules.h"

#include <algorithm>
#include <tuple>

#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {
namespace {

bool SameGroup(const Symbol& a, const Symbol& b) {
  return a == b || api::GroupOf(a) == api::GroupOf(b);
}

std::vector<api::OwnerReference> SolidOwners(const api::ObjectMeta& object,
                                             std::span<const OwnerClass> owners) {
  std::vector<api::OwnerReference> solid;
  for (size_t i = 0; i < owners.size(); ++i) {
    if (owners[i] == OwnerClass::kSolid) solid.push_back(object.owners[i]);
  }
  return solid;
}

std::vector<api::OwnerReference> Unblocked(const api::ObjectMeta& object) {
  std::vector<api::OwnerReference> owners = object.owners.ToVector();
  for (api::OwnerReference& owner : owners) {
    if (IsBlocking(owner)) owner.block_owner_deletion = false;
  }
  return owners;
}

}  // namespace

bool IsOrphaning(const api::ObjectMeta& object) {
  return object.terminating() && object.HasFinalizer(kOrphanFinalizer);
}

bool IsWaiting(const api::ObjectMeta& object) {
  return object.terminating() && object.HasFinalizer(kForegroundFinalizer) && !IsOrphaning(object);
}

std::string ObjectIdentity::ToString() const { return StrCat(kind, ' ', key().ToString()); }

bool ObjectIdentity::operator==(const ObjectIdentity& other) const {
  return uid == other.uid && name == other.name && ns == other.ns && kind == other.kind &&
         SameGroup(api_version, other.api_version);
}

bool ObjectIdentity::operator<(const ObjectIdentity& other) const {
  const auto parts = [](const ObjectIdentity& of) {
    return std::tuple(of.kind.view(), api::GroupOf(of.api_version), of.ns.view(), of.name.view(),
                      of.uid.view());
  };
  return parts(*this) < parts(other);
}

ObjectIdentity IdentityOf(const Symbol& api_version, const Symbol& kind,
                          const api::ObjectMeta& object) {
  return {.api_version = api_version,
          .kind = kind,
          .ns = object.ns,
          .name = object.name,
          .uid = object.uid};
}

ObjectIdentity IdentityOf(const api::OwnerReference& reference, const Symbol& ns) {
  return {.api_version = reference.api_version,
          .kind = reference.kind,
          .ns = ns,
          .name = reference.name,
          .uid = reference.uid};
}

bool NamesKind(std::string_view written, std::string_view kind) {
  return written == kind || written == ToLower(kind);
}

bool Matches(const api::OwnerReference& reference, const Symbol& dependent_ns,
             const ObjectIdentity& owner) {
  return reference.uid == owner.uid && reference.name == owner.name &&
         NamesKind(reference.kind, owner.kind) &&
         SameGroup(reference.api_version, owner.api_version) &&
         (owner.ns.empty() || owner.ns == dependent_ns);
}

std::optional<OwnerClass> ClassifyByKind(const api::Resource* resource,
                                         const Symbol& dependent_ns) {
  if (resource == nullptr) return OwnerClass::kUnknownKind;
  if (resource->namespaced && dependent_ns.empty()) return OwnerClass::kInvalid;
  return std::nullopt;
}

OwnerClass ClassifyFound(const api::OwnerReference& reference, const api::ObjectMeta* found) {
  if (found == nullptr || found->uid != reference.uid) return OwnerClass::kDangling;
  return IsWaiting(*found) ? OwnerClass::kWaiting : OwnerClass::kSolid;
}

Action ChooseAction(const api::ObjectMeta& object, std::span<const OwnerClass> owners,
                    Dependents dependents) {
  const auto some = [&](OwnerClass wanted) { return std::ranges::contains(owners, wanted); };
  if (object.terminating() || owners.empty() || some(OwnerClass::kUnknownKind) ||
      some(OwnerClass::kInvalid)) {
    return {};
  }
  if (some(OwnerClass::kSolid)) {
    if (!some(OwnerClass::kDangling) && !some(OwnerClass::kWaiting)) return {};
    return {.new_owners = SolidOwners(object, owners)};
  }
  if (some(OwnerClass::kWaiting) && dependents != Dependents::kNone) {
    // With a waiting owner and a waiting dependent, this object may close a cycle.
    if (dependents == Dependents::kSomeWaiting && std::ranges::any_of(object.owners, IsBlocking)) {
      return {.new_owners = Unblocked(object), .propagation = "Foreground"};
    }
    return {.propagation = "Foreground"};
  }
  if (object.HasFinalizer(kOrphanFinalizer)) return {.propagation = "Orphan"};
  return {.propagation = object.HasFinalizer(kForegroundFinalizer) ? "Foreground" : "Background"};
}

// Tarjan's algorithm, with stacks of its own: a chain may be as long as the cluster is large.
std::vector<Symbol> WaitCycles::Explore(const Symbol& start, const WaitingBlockers& blockers_of) {
  struct Visit {
    Symbol uid;
    std::vector<Symbol> blockers;
    size_t next_blocker = 0;
    size_t earliest_reached = 0;
  };
  std::vector<Visit> open;  // Visited, and not yet in a component.
  std::unordered_map<Symbol, size_t> place_in_open;
  std::vector<size_t> path;
  std::vector<Symbol> on_cycles;

  const auto enter = [&](const Symbol& uid) {
    place_in_open.emplace(uid, open.size());
    path.push_back(open.size());
    open.push_back({.uid = uid, .blockers = blockers_of(uid), .earliest_reached = open.size()});
  };
  const auto close_component = [&](size_t first) {
    const std::span<const Visit> members = std::span(open).subspan(first);
    const std::uint64_t component = ++components_;
    for (const Visit& member : members) explored_[member.uid].component = component;
    for (const Visit& member : members) {
      size_t& count = explored_.at(member.uid).blockers_on_cycle;
      for (const Symbol& blocker : member.blockers) {
        if (explored_.at(blocker).component == component) ++count;
      }
      if (count > 0) on_cycles.push_back(member.uid);
    }
    open.resize(first);
  };

  if (!explored_.contains(start)) enter(start);
  while (!path.empty()) {
    const size_t place = path.back();
    Visit& visit = open[place];
    if (visit.next_blocker < visit.blockers.size()) {
      const Symbol blocker = visit.blockers[visit.next_blocker++];
      if (explored_.contains(blocker)) continue;
      if (const auto seen = place_in_open.find(blocker); seen != place_in_open.end()) {
        visit.earliest_reached = std::min(visit.earliest_reached, seen->second);
      } else {
        enter(blocker);
      }
      continue;
    }
    path.pop_back();
    if (visit.earliest_reached == place) {
      close_component(place);
    } else {
      size_t& above = open[path.back()].earliest_reached;
      above = std::min(above, visit.earliest_reached);
    }
  }
  return on_cycles;
}

bool WaitCycles::OnSameCycle(const Symbol& a, const Symbol& b) const {
  return BlockersOnCycle(a) > 0 && BlockersOnCycle(b) > 0 &&
         explored_.at(a).component == explored_.at(b).component;
}

size_t WaitCycles::BlockersOnCycle(const Symbol& uid) const {
  const auto found = explored_.find(uid);
  return found == explored_.end() ? 0 : found->second.blockers_on_cycle;
}

void WaitCycles::NoteChange(const Symbol& uid, bool may_be_on_cycle_now) {
  if (may_be_on_cycle_now || BlockersOnCycle(uid) > 0) {
    // Unlike clear(), this does not keep, and wipe again, the buckets of the largest size so far.
    explored_ = decltype(explored_)();
  } else {
    explored_.erase(uid);
  }
}

}  // namespace skiff::controller::garbagecollector
