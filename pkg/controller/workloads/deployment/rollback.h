#pragma once

// The rollback that an annotation asks for. `kubectl rollout undo` does not use it.

#include <string>
#include <unordered_map>

#include "pkg/base/json_value.h"
#include "pkg/controller/workloads/deployment/sets.h"

namespace skiff::controller::deployment {

// By the UID of their set.
using Templates = std::unordered_map<Symbol, JsonValue>;

struct Rollback {
  JsonValue deployment;  // To write back whole.
  // Of the Event.
  std::string_view type;
  std::string_view reason;
  std::string message;
};

// `json` is the whole of `deployment`. REQUIRES: `templates` has those of the old sets.
Rollback PlanRollback(const api::Deployment& deployment, JsonValue json, const Sets& sets,
                      const Templates& templates);

}  // namespace skiff::controller::deployment
