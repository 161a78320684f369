#pragma once

#include <string>

#include "pkg/api/string_map.h"

namespace skiff::api {

struct LabelRequirement {
  Symbol key;
  Symbol op;  // In, NotIn, Exists or DoesNotExist. Any other matches nothing.
  SharedList<Symbol> values;

  static void Describe(auto& f, auto& requirement) {
    f.Field(1, "key", requirement.key);
    f.Field(2, "operator", requirement.op);
    f.Field(3, "values", requirement.values);
  }
  size_t Hash() const { return HashOf(key, op, values); }
  bool operator==(const LabelRequirement&) const = default;
};

// An empty one matches everything.
struct LabelSelector {
  StringMap pairs;
  SharedList<LabelRequirement> requirements;

  static void Describe(auto& f, auto& selector) {
    f.Field(1, "matchLabels", selector.pairs);
    f.Field(2, "matchExpressions", selector.requirements);
  }

  bool empty() const { return pairs.empty() && requirements.empty(); }
  // Whether we know all of its operators.
  bool IsUnderstood() const;
  bool Matches(const StringMap& labels) const;
  // As a list's `labelSelector`. REQUIRES: IsUnderstood.
  std::string ToString() const;

  bool operator==(const LabelSelector&) const = default;
};

}  // namespace skiff::api
