#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pkg/explain/family.h"
#include "pkg/explain/judge.h"

namespace skiff::explain {

// The verdict names the highest.
enum class Urgency : std::uint8_t {
  kPassing,    // It ends by itself.
  kOverdue,    // It should have.
  kFinalizer,  // Often the result of one of the next kind.
  kStuck,
};

// Why a deletion makes no progress at one object.
struct Cause {
  Urgency urgency = Urgency::kStuck;
  std::string_view state;
  std::string condition;  // Follows "is": "held by the finalizer example.com/backup".
  std::string remark;     // A further sentence for the verdict, or empty.
  std::string next_step;
  std::string command;
  // As in Finding. Empty where `condition` tells one root cause from another.
  std::string group;
  std::optional<Finding> below;  // What the object waits for in turn.
};

inline Health HealthOf(const Cause& cause) {
  if (cause.state == "unread") return Health::kUnknown;
  return cause.urgency == Urgency::kPassing ? Health::kPassing : Health::kStuck;
}

// For a pod, deletionTimestamp is the end of its grace period.
Time::duration TerminatingFor(const Item& item, Time now);

// REQUIRES: owners[index] is unresolvable, and `owners` are those of `item`.
Cause UnresolvableOwnerCause(const Item& item, const std::vector<Owner>& owners, size_t index);
Cause BrokenApiCause(const BrokenApi& api);

// Judges the objects that a deletion waits for.
class Causes {
 public:
  Causes(const Family& family, Judge& judge)
      : family_(family), snapshot_(family.snapshot()), judge_(judge) {}

  // `waiter` is the terminating object that waits for `item`, or null for the subject. Nothing
  // where `item` only waits for others.
  std::optional<Cause> Of(const Item& item, const Item* waiter);

 private:
  std::optional<Cause> OfItself(const Item& item, const Item* waiter);
  void FollowUser(const Item& item, Cause& cause);
  void FollowWebhook(const Item& item, const Item* waiter, Cause& cause);
  std::optional<Cause> OfUndeleted(const Item& item, const Item& waiter);
  std::optional<Cause> OfWaiting(const Item& item);
  std::optional<Cause> OfNamespace(const Item& item) const;
  std::optional<Cause> OfFinalizers(const Item& item) const;
  bool HasPods(const Item& space);

  const Family& family_;
  const Snapshot& snapshot_;
  Judge& judge_;
  gc::WaitCycles cycles_;
  std::unordered_map<const Item*, bool> has_pods_;
};

}  // namespace skiff::explain
