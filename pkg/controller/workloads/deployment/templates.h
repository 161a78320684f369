#pragma once

// All that needs a Deployment's template, which only a live read has.

#include <string>

#include "pkg/base/json_value.h"
#include "pkg/controller/workloads/deployment/sets.h"

namespace skiff::controller::deployment {

inline const JsonValue& TemplateOf(const JsonValue& object) { return object["spec"]["template"]; }

// By value: apart from the hash label, from nulls and from the spelling of quantities.
bool AreEqualTemplates(const JsonValue& a, const JsonValue& b);

// Every release must give the same value, or two replicas could make one set twice.
std::string HashTemplate(const JsonValue& pod_template, std::int64_t collisions);

std::string NameOfSet(std::string_view deployment, std::string_view hash);

// The set to create. `json` is the whole of `deployment`.
JsonValue MakeSet(const api::Deployment& deployment, const JsonValue& json, std::string_view hash,
                  std::int32_t size, std::int64_t revision);

// False only where the selector itself speaks of the hash label.
bool SelectsItsSet(const api::Deployment& deployment, const JsonValue& set);

}  // namespace skiff::controller::deployment
