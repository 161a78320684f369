#pragma once

// What the collector makes of an object and its owners. Pure: no I/O, locks or clock.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pkg/api/meta.h"

namespace skiff::controller::garbagecollector {

inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";
inline constexpr std::string_view kOrphanFinalizer = "orphan";

// Being deleted, once its dependents have been released.
bool IsOrphaning(const api::ObjectMeta& object);
// Being deleted, once its blocking dependents are gone.
bool IsWaiting(const api::ObjectMeta& object);

inline bool IsBlocking(const api::OwnerReference& reference) {
  return reference.block_owner_deletion.value_or(false);
}

// Where an object is, or is said to be. Comparisons ignore the version: every version of a group
// serves the same objects.
struct ObjectIdentity {
  Symbol api_version;
  Symbol kind;
  Symbol ns;
  Symbol name;
  Symbol uid;

  api::ObjectKey key() const { return {.ns = ns, .name = name}; }
  // "Secret shop/key"
  std::string ToString() const;
  size_t Hash() const { return HashOf(uid, ns, name); }
  bool operator==(const ObjectIdentity& other) const;
  bool operator<(const ObjectIdentity& other) const;
};

ObjectIdentity IdentityOf(const Symbol& api_version, const Symbol& kind,
                          const api::ObjectMeta& object);
// The owner that `reference` names, if that is in the namespace `ns`.
ObjectIdentity IdentityOf(const api::OwnerReference& reference, const Symbol& ns);

// Hand-written references often have the kind in lower case.
bool NamesKind(std::string_view written, std::string_view kind);
// Whether a dependent in `dependent_ns` means `owner` by `reference`.
bool Matches(const api::OwnerReference& reference, const Symbol& dependent_ns,
             const ObjectIdentity& owner);

enum class OwnerClass : std::uint8_t {
  kSolid,        // Keeps the dependent.
  kWaiting,      // Waits for the dependent to go.
  kDangling,     // Does not exist where the reference says.
  kUnknownKind,  // Cannot be looked up until its kind is served.
  kInvalid,      // Namespaced, while the dependent is not: can never be looked up.
};

// The class of an owner that cannot be looked up, and otherwise nothing. `resource` is null where
// the kind is not served.
std::optional<OwnerClass> ClassifyByKind(const api::Resource* resource, const Symbol& dependent_ns);
// `found` is what has the owner's name, in the dependent's namespace if the kind has namespaces,
// and null where nothing has.
OwnerClass ClassifyFound(const api::OwnerReference& reference, const api::ObjectMeta* found);

enum class Dependents : std::uint8_t { kNone, kSome, kSomeWaiting };

// With both, the patch comes first. With neither, the object is left alone.
struct Action {
  std::optional<std::vector<api::OwnerReference>> new_owners;
  std::string_view propagation;  // Of the DELETE.
};

// `owners` has the class of each of the object's references, in their order.
Action ChooseAction(const api::ObjectMeta& object, std::span<const OwnerClass> owners,
                    Dependents dependents);

// Finds the cycles in which waiting objects, named by UID, block each other. A reference on such a
// cycle does not hold its owner, since none of them could ever go first. Answers are kept, so that
// exploring from every object takes linear time in all.
class WaitCycles {
 public:
  // The waiting objects that block the waiting object `uid`, once for each blocking reference.
  using WaitingBlockers = std::function<std::vector<Symbol>(const Symbol& uid)>;

  // Looks at `start` and all that it waits for. Returns the members of the cycles that are new.
  std::vector<Symbol> Explore(const Symbol& start, const WaitingBlockers& blockers_of);

  // These two know only what has been explored.
  bool OnSameCycle(const Symbol& a, const Symbol& b) const;
  // How many of the references that block `uid` lie on a cycle.
  size_t BlockersOnCycle(const Symbol& uid) const;

  // Call when `uid` starts or stops waiting, or its references change.
  void NoteChange(const Symbol& uid, bool may_be_on_cycle_now);

 private:
  // Objects are in one component if each waits for the other, however indirectly.
  struct Membership {
    std::uint64_t component = 0;
    size_t blockers_on_cycle = 0;
  };

  std::unordered_map<Symbol, Membership> explored_;
  std::uint64_t components_ = 0;
};

}  // namespace skiff::controller::garbagecollector
