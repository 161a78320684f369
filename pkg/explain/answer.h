#pragma once

// An explanation, before it is rendered. Its text is raw: each renderer escapes it.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/explain/snapshot.h"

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
};

struct Row {
  size_t parent = 0;
  Relation relation = Relation::kSubject;
  gc::ObjectIdentity object;
  std::string_view state;  // A word for scripts.
  std::string detail;
  SharedList<Symbol> finalizers;
  bool holds = false;  // The subject's deletion waits for it.
  bool cause = false;  // The trouble starts here.
  bool named = false;  // In the verdict.
};

struct Advice {
  std::string verdict;
  std::string next_step;
  std::string command;  // Carries out what `next_step` ends with. May be empty.
};

struct Answer {
  Advice advice;
  // Depth first, the subject first. Flat, since a chain may be as long as the cluster is large.
  std::vector<Row> tree;
  std::vector<std::string> notes;
  std::vector<Gap> gaps;
};

}  // namespace skiff::explain
