#pragma once

// An explanation, before it is rendered. Its text is raw: each renderer escapes it.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/explain/finding.h"

namespace skiff::explain {

// What a row's object is to that of its parent row.
enum class Relation : std::uint8_t {
  kSubject,
  kOwner,
  kDependent,
  kContent,
  kApi,
  kSelected,
  kNearMiss,
  kAwaited,
};

struct Row {
  size_t parent = 0;
  Relation relation = Relation::kSubject;
  gc::ObjectIdentity object;
  std::string_view state;  // A word for scripts.
  std::string detail;
  SharedList<Symbol> finalizers;
  bool holds = false;        // The subject's deletion waits for it.
  bool cause = false;        // The trouble starts here.
  bool named = false;        // In the verdict.
  std::string_view problem;  // Finding::problem, where the object does not do its job.
};

struct Advice {
  std::string verdict;
  std::string next_step;
  std::string command;  // Carries out what `next_step` ends with. May be empty.
};

struct Answer {
  Advice advice;
  Health health = Health::kUnjudged;
  std::string_view problem;  // Of the root cause. Empty without one.
  // Depth first, the subject first. Flat, since a chain may be as long as the cluster is large.
  std::vector<Row> tree;
  std::vector<std::string> notes;
  std::vector<Gap> gaps;
};

// One root cause of a listing.
struct RootCause {
  Advice advice;
  Health health = Health::kStuck;
  std::string_view problem;
  gc::ObjectIdentity object;  // Where the trouble starts, or one of the objects where it does.
  std::vector<gc::ObjectIdentity> held;  // All others that it holds up.
};

struct Listing {
  std::string verdict;
  std::vector<RootCause> causes;  // The stuck ones first, and of those the ones that hold up most.
  std::string checked;            // A sentence.
  std::vector<Gap> gaps;
};

}  // namespace skiff::explain
