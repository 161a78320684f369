#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pkg/controller/cleanup/garbagecollector/kinds.h"
#include "pkg/explain/snapshot.h"

namespace skiff::explain {

inline constexpr std::string_view kDefinitions = "customresourcedefinitions.apiextensions.k8s.io";

// What one owner reference leads to.
struct Owner {
  gc::ObjectIdentity identity;
  const api::Resource* resource = nullptr;  // Null for an unknown kind.
  const Item* item = nullptr;               // Null unless it exists where the reference says.
  std::optional<gc::OwnerClass> standing;   // Nothing where it could not be read.
  std::string_view state;
  std::string condition;  // Follows "is": "gone", "in another namespace (shop)".

  // Whether it keeps the collector from judging the dependent at all.
  bool IsUnresolvable() const {
    return standing == gc::OwnerClass::kUnknownKind || standing == gc::OwnerClass::kInvalid;
  }
};

struct Dependent {
  const Item* item = nullptr;
  size_t reference = 0;  // Its place among the item's owners.

  bool blocking() const { return gc::IsBlocking(item->meta().owners[reference]); }
};

// Who owns and contains whom in a snapshot, by the garbage collector's rules. The snapshot's items
// must not change while this lives.
class Family {
 public:
  explicit Family(const Snapshot& snapshot);

  const Snapshot& snapshot() const { return snapshot_; }
  // Of the items with that UID, one that waits for its dependents, or null.
  const Item* FindWaiting(const Symbol& uid) const;

  // In the order of its references.
  std::vector<Owner> OwnersOf(const Item& item) const;
  std::span<const Dependent> DependentsOf(const Item& item) const;
  // What has to go before a terminating Namespace or CustomResourceDefinition can.
  std::span<const Item* const> ContentsOf(const Item& item) const;

  // `items` and their owners, however indirect, nearest first.
  std::vector<const Item*> AncestryOf(std::vector<const Item*> items) const;
  // The same for their dependents and contents.
  std::vector<const Item*> DescentOf(std::vector<const Item*> items) const;

  // False for the kinds that the collector does not watch.
  bool IsCollected(const Item& item) const;
  // Nothing where an owner could not be read.
  std::optional<gc::Action> ActionOn(const Item& item) const;
  // Whether that action is known to be a deletion.
  bool IsGarbage(const Item& item) const;

 private:
  const Item* Resolve(const Item& dependent, const api::OwnerReference& reference) const;
  Owner OwnerOf(const Item& dependent, const api::OwnerReference& reference) const;

  const Snapshot& snapshot_;
  gc::Kinds kinds_;
  std::unordered_map<std::string, bool> collected_;  // By the resource's name.
  std::unordered_multimap<Symbol, const Item*> by_uid_;
  std::unordered_map<const Item*, std::vector<Dependent>> dependents_;
  std::unordered_map<const Item*, std::vector<const Item*>> contents_;
};

}  // namespace skiff::explain
