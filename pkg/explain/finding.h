#pragma once

// Whether an object does its job, and if not, the chain of objects down to the root cause.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/explain/snapshot.h"

namespace skiff::explain {

// Every controller acts within this time, if it runs at all.
inline constexpr Time::duration kPatience = 90s;

// Of several findings, the highest counts.
enum class Health : std::uint8_t {
  kUnjudged,  // There is no rule for its kind.
  kFine,
  kLimited,  // Not at fault by itself, but it may hold up others: a quota that is used up.
  kUnknown,  // Something could not be read.
  kPassing,  // It should end by itself.
  kStuck,
};

struct Step {
  gc::ObjectIdentity object;
  std::string phrase;  // Follows its name: "is not ready".
};

struct Finding {
  Health health = Health::kStuck;
  std::string_view problem;  // A word for scripts.
  std::string reason;        // A clause that tells why the chain's last step is so. May be empty.
  std::string next_step;
  std::string command;
  // Findings with the same one have one root cause. Empty where that is the last step alone.
  std::string group;
  std::string remark;        // Further sentences about the first step.
  std::vector<Step> chain;   // The object, what it waits for, and so on.
  std::vector<Step> others;  // What else the object waits for.

  bool troubled() const { return health > Health::kLimited; }
  // "Pod web-1 is not ready: its container main ...". `home` is as in Label.
  std::string Root(const Symbol& home) const;
  // The same from the view of the first step, without its name and phrase. May be empty.
  std::string Why() const;
  std::string Verdict() const;
  std::string Group() const;
};

}  // namespace skiff::explain
