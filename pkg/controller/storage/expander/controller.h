#pragma once

// Tells whoever grows a claim that an external resizer does the work.

#include <optional>
#include <string>
#include <string_view>

#include "pkg/controller/controller.h"
#include "pkg/controller/storage/claims.h"

namespace skiff::controller::expander {

struct Expansion {
  std::string message;
  std::string_view resizer;  // To be written to the claim, unless it is empty.

  bool operator==(const Expansion&) const = default;
};

// Nothing where the claim has all that it asks for.
std::optional<Expansion> PlanExpansion(const storage::Claim& claim, const storage::Volume& volume);

Definition Define();

}  // namespace skiff::controller::expander
