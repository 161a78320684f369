#include "pkg/api/label_selector.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

bool Holds(const LabelRequirement& requirement, const StringMap& labels) {
  const std::optional<Symbol> value = labels.Find(requirement.key);
  if (requirement.op == "Exists") return value.has_value();
  if (requirement.op == "DoesNotExist") return !value;
  const bool listed = value && std::ranges::contains(requirement.values, *value);
  return requirement.op == (listed ? "In" : "NotIn");
}

}  // namespace

bool LabelSelector::IsUnderstood() const {
  return std::ranges::all_of(requirements, [](const LabelRequirement& each) {
    return each.op == "In" || each.op == "NotIn" || each.op == "Exists" ||
           each.op == "DoesNotExist";
  });
}

bool LabelSelector::Matches(const StringMap& labels) const {
  return labels.Includes(pairs) &&
         std::ranges::all_of(requirements, [&](const auto& each) { return Holds(each, labels); });
}

std::string LabelSelector::ToString() const {
  std::vector<std::string> terms;
  for (const auto& [key, value] : pairs) terms.push_back(StrCat(key, '=', value));
  for (const auto& [key, op, values] : requirements) {
    if (op == "In" || op == "NotIn") {
      terms.push_back(StrCat(key, ' ', ToLower(op), " (", Join(values, ","), ')'));
    } else {
      terms.push_back(StrCat(op == "Exists" ? "" : "!", key));
    }
  }
  return Join(terms, ",");
}

}  // namespace skiff::api
